const { createRequire, isBuiltin } = require('node:module');
const { default: Runtime } = require('jest-runtime');

const WORKER_STATE = './worker-state.js';
const nodeConsole = console;

/**
 * Jest evaluates every module again for each test file, which takes longer than most files' tests.
 * This runtime leaves libraries to Node, which loads each once per worker, whether it is CommonJS
 * or an ES module. Project code is still isolated. `jest.mock` and fake timers do not affect a
 * library.
 */
module.exports = class SharedLibrariesRuntime extends Runtime {
  constructor(config, environment, ...rest) {
    super(config, environment, ...rest);
    // Libraries test for `instanceof Date`, and `reflect-metadata` extends their `Reflect`.
    Object.assign(environment.global, { Date, Reflect });
    // Libraries log to the test's console, so that Jest reports it and a test can mock it.
    globalThis.console = environment.global.console;
  }

  teardown() {
    globalThis.console = nodeConsole;
    super.teardown();
  }

  requireModuleOrMock(from, specifier) {
    if (specifier === WORKER_STATE) return require('./worker-state.ts');
    if (isLibrary(specifier) && !from.includes('node_modules'))
      return createRequire(from)(specifier);
    return super.requireModuleOrMock(from, specifier);
  }
};

function isLibrary(specifier) {
  return !isBuiltin(specifier) && !/^(\.|\/|@jest\/|a2a-rollcall\/)/.test(specifier);
}
