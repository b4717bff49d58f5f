// Preloaded into a server. A worker thread throws at its next HTTP request after TEST_CRASH_FILE is created.
import { subscribe } from 'node:diagnostics_channel';
import { existsSync, rmSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

if (!isMainThread) {
  subscribe('undici:request:create', () => {
    if (!existsSync(process.env.TEST_CRASH_FILE)) return;
    rmSync(process.env.TEST_CRASH_FILE);
    throw new Error('Injected crash');
  });
}
