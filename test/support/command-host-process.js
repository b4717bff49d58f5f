// Runs the built `rollcall` command once per IPC message. See command-host.ts.
import { readFile } from 'node:fs/promises';
import { registerHooks } from 'node:module';

const BUNDLE_URL = new URL('../../dist/server/', import.meta.url).href;
const PGLITE_WASM_URL = new URL('pglite.wasm', import.meta.resolve('@electric-sql/pglite'));
const OUTPUT_STREAMS = ['stdout', 'stderr'];

const baseEnv = { ...process.env };
const exitProcess = process.exit.bind(process);
let runCount = 0;

if (process.argv[2] === 'server') {
  // V8 shares a module's machine code among threads for as long as one of them references it.
  globalThis.pgliteModule = await WebAssembly.compile(await readFile(PGLITE_WASM_URL));
} else {
  // The API client is cached in a module variable, so each run evaluates its imports again.
  registerHooks({
    resolve(specifier, context, resolveNext) {
      const resolved = resolveNext(specifier, context);
      if (!resolved.url.startsWith(BUNDLE_URL)) return resolved;
      return { ...resolved, url: new URL(`?run=${runCount}`, resolved.url).href };
    },
  });
}

function interceptExit() {
  process.exit = (code) => void (process.exitCode = code);
}

/** The output is part of the response, because the pipes and the IPC channel are not ordered. */
function captureOutput(output) {
  for (const name of OUTPUT_STREAMS) {
    process[name].write = (chunk) => {
      output[name] += chunk;
      return true;
    };
  }
}

function resetProcess() {
  process.exit = exitProcess;
  process.exitCode = undefined;
  process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM');
  process.stdout.removeAllListeners('error');
  for (const name of OUTPUT_STREAMS) delete process[name].write;
}

async function runCommand({ args, env, isBackground }) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, baseEnv, env);
  process.argv.splice(2, Infinity, ...args);
  const output = { stdout: '', stderr: '' };
  if (!isBackground) {
    interceptExit();
    captureOutput(output);
  }

  // The entry point awaits the command at its top level.
  await import(`${BUNDLE_URL}main.js?run=${++runCount}`);

  process.send({ code: process.exitCode ?? 0, ...output });
  resetProcess();
}

function stopCommand() {
  interceptExit();
  process.emit('SIGTERM');
}

process.on('disconnect', () => exitProcess());
process.on('message', (message) => void (message === 'stop' ? stopCommand() : runCommand(message)));
