import { createRequire } from 'node:module';
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { getErrorCode, getErrorMessage } from '../../../common/problem.js';
import { quantiseVector } from './vector.js';

const RUNTIME_PACKAGE = '@huggingface/transformers';
const INSTALL_COMMAND = `npm install --no-save --ignore-scripts ${RUNTIME_PACKAGE}@4.4.0`;

export interface ModelWorkerData {
  /** A hub name, or an absolute path. */
  model: string;
  isDirectory: boolean;
  cacheDirectory: string;
}

/** The worker responds in request order. The first response is sent after the model has loaded. */
export type ModelResponse = { vector: Int8Array } | { error: string };

type Extractor = (text: string, options: { pooling: 'mean' }) => Promise<{ data: Float32Array }>;

/**
 * The subset of the runtime API in use. The package is not a dependency, so its types are
 * unavailable.
 */
interface Runtime {
  pipeline(task: 'feature-extraction', model: string, options: object): Promise<Extractor>;
}

function loadRuntime(): Runtime {
  try {
    // Unlike `import`, this also looks in NODE_PATH.
    return createRequire(import.meta.url)(RUNTIME_PACKAGE) as Runtime;
  } catch (error) {
    if (getErrorCode(error) !== 'MODULE_NOT_FOUND') throw error;
    throw new Error(
      `its runtime is not installed. In Rollcall's directory, run: ${INSTALL_COMMAND}`,
    );
  }
}

async function loadModel({
  model,
  isDirectory,
  cacheDirectory,
}: ModelWorkerData): Promise<Extractor> {
  const runtime = loadRuntime();
  const load = (dtype: string): Promise<Extractor> =>
    runtime.pipeline('feature-extraction', model, {
      dtype,
      cache_dir: cacheDirectory,
      local_files_only: isDirectory,
      // The other cores are for requests.
      session_options: { intraOpNumThreads: 1 },
    });
  // Quantised weights are twice as fast, but not every model has them.
  return load('q8').catch(() => load('fp32'));
}

const port = parentPort as MessagePort;
let extractor: Promise<Extractor> | undefined;
let queueTail = Promise.resolve();

async function embedText(text: string): Promise<ModelResponse> {
  try {
    const extract = await (extractor ??= loadModel(workerData as ModelWorkerData));
    return { vector: quantiseVector((await extract(text, { pooling: 'mean' })).data) };
  } catch (error) {
    return { error: getErrorMessage(error) };
  }
}

port.on('message', (text: string) => {
  queueTail = queueTail.then(async () => port.postMessage(await embedText(text)));
});
