import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { parseEgressPolicy, type EgressPolicy } from '../config/egress-policy.js';
import { EgressGuard } from './egress-guard.js';
import { HttpTransport } from './http-transport.js';
import type { RequestBatch, ResultBatch, TransportWorkerData } from './transport-messages.js';
import type { TransportResult } from './transport.js';

/** Results wait this long for others, since each message wakes the main thread. */
const BATCH_DELAY_MS = 20;

const port = parentPort as MessagePort;
const { egressEntries, ...options } = workerData as TransportWorkerData;
const guard = new EgressGuard({ egress: parseEgressPolicy(egressEntries) as EgressPolicy });
const transport = new HttpTransport({ ...options, guard, isForPolling: true });
const results: ResultBatch = [];

port.on('message', (requests: RequestBatch) => {
  for (const [id, request] of requests)
    void transport.send(request).then((result) => enqueueResult(id, result));
});

function enqueueResult(id: number, result: TransportResult): void {
  if (results.length === 0) setTimeout(() => port.postMessage(results.splice(0)), BATCH_DELAY_MS);
  if ('failure' in result) results.push([id, result]);
  else {
    const response = { ...result.response, body: result.response.body.toString('latin1') };
    results.push([id, { ...result, response }]);
  }
}
