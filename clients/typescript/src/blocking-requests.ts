import type { TlsMaterial } from './tls.js';

export interface BlockingRequest {
  method: string;
  /** One for each replica, tried in order. */
  urls: string[];
  headers: Record<string, string>;
  tls: TlsMaterial;
}

/** Source text rather than a module, so that it also works in a bundle. */
const WORKER_SOURCE = `
  const { requests, timeoutMs, done } = require('node:worker_threads').workerData;
  function sendTo(url, options) {
    const { request } = require(/^https/i.test(url) ? 'node:https' : 'node:http');
    return new Promise((resolve) => {
      request(url, options, (response) => resolve(response.resume().statusCode < 300))
        .on('error', () => resolve(false))
        .end();
    });
  }
  async function send({ method, urls, headers, tls }) {
    for (const url of urls) {
      const signal = AbortSignal.timeout(Math.ceil(timeoutMs / urls.length));
      if (await sendTo(url, { method, headers, signal, ...tls })) return;
    }
  }
  Promise.allSettled(requests.map(send)).then(() => {
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
  });
`;

/** Best effort, for when the event loop will not run again. Blocks for at most `timeoutMs`. */
export function sendBlocking(requests: BlockingRequest[], timeoutMs: number): void {
  const { Worker } = process.getBuiltinModule('node:worker_threads');
  const done = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const workerData = { requests, timeoutMs, done };
  try {
    new Worker(WORKER_SOURCE, { eval: true, execArgv: [], workerData })
      .on('error', () => undefined)
      .unref();
  } catch {
    // The permission model can forbid worker threads.
    return;
  }
  Atomics.wait(done, 0, 0, timeoutMs);
}
