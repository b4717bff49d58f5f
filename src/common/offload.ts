import type { Tinypool } from 'tinypool';
import { getWorkerUrl } from './package.js';
import { Problem } from './problem.js';
import { getStringBytes } from './string-bytes.js';

/** The worst-case card of this length takes about 20 ms to check. Few real cards are longer. */
const MAX_INLINE_LENGTH = 32 * 1024;
const MAX_QUEUED_TASKS = 256;
/** Includes the time in the queue. A thread that is still running the task is then replaced. */
const TASK_TIMEOUT_MS = 30_000;
const IDLE_TIMEOUT_MS = 30_000;

export interface Task {
  name: string;
  args: unknown[];
}

/**
 * A `Problem` is returned, since a thrown error loses its class and own members between threads.
 */
export type TaskOutcome = { result: unknown } | Pick<Problem, 'code' | 'message' | 'field'>;

let pool: Promise<Tinypool> | undefined;
let maxQueuedBytes = Infinity;
let queuedBytes = 0;

/** Bounds the total size of the arguments of the tasks that are queued or running in this process. */
export function setOffloadQueueBytes(maxBytes: number): void {
  maxQueuedBytes = maxBytes;
}

export function isSmallInput(...inputs: ({ length: number } | undefined)[]): boolean {
  return inputs.reduce((total, input) => total + (input?.length ?? 0), 0) <= MAX_INLINE_LENGTH;
}

/**
 * Wraps `taskFunction` so that it runs on a worker thread, unless `shouldRunInline` returns true
 * for its arguments. `offload.worker.ts` must list it. Its arguments and result are structured
 * clones, so neither may be deeply nested.
 */
export function withOffload<Args extends unknown[], Result>(
  taskFunction: (...args: Args) => Result | Promise<Result>,
  shouldRunInline: (...args: Args) => boolean,
): (...args: Args) => Promise<Result> {
  return async (...args) =>
    shouldRunInline(...args)
      ? taskFunction(...args)
      : runOnWorker<Result>({ name: taskFunction.name, args });
}

async function runOnWorker<Result>(task: Task): Promise<Result> {
  const workerPool = await (pool ??= createPool());
  if (workerPool.queueSize >= MAX_QUEUED_TASKS || queuedBytes >= maxQueuedBytes)
    throw createOverloadedError();
  const taskBytes = getArgumentBytes(task.args);
  queuedBytes += taskBytes;
  const signal = AbortSignal.timeout(TASK_TIMEOUT_MS);
  const outcome = (await workerPool
    .run(task, { signal })
    .catch((error: unknown) => {
      throw signal.aborted ? createOverloadedError() : error;
    })
    .finally(() => (queuedBytes -= taskBytes))) as TaskOutcome;
  if ('result' in outcome) return outcome.result as Result;
  throw new Problem(outcome.code, outcome.message, { field: outcome.field });
}

/** Counts only strings and buffers, which contain the card text. */
function getArgumentBytes(value: unknown): number {
  if (typeof value === 'string') return getStringBytes(value);
  if (ArrayBuffer.isView(value)) return value.byteLength;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((sum, member) => sum + getArgumentBytes(member), 0);
}

function createOverloadedError(): Problem {
  const detail = 'Too many large cards are queued for parsing; retry in 2 seconds.';
  return new Problem('overloaded', detail, { retryAfterSeconds: 2 });
}

/** Called lazily: most processes never receive a large card, and need neither module nor thread. */
async function createPool(): Promise<Tinypool> {
  const { Tinypool } = await import('tinypool');
  return new Tinypool({
    filename: getWorkerUrl('offload').href,
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: IDLE_TIMEOUT_MS,
  });
}
