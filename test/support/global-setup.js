import { resolve } from 'node:path';

export default function setUp() {
  process.env.NODE_COMPILE_CACHE ??= resolve('.cache', 'compiled');
  // See command-host.ts.
  process.env.TEST_REUSE_PROCESSES ??= '1';
  // A test server is too short-lived to repay validating all of PGlite, or optimising much of it.
  process.env.TEST_NODE_FLAGS ??= '--wasm-lazy-validation --wasm-tiering-budget=1000000000';
}
