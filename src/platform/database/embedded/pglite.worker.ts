import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';
import { openDurablePglite } from './durable-pglite.js';
import type { PgliteWorkerData } from './pglite-thread.js';

if (!parentPort) throw new Error('pglite.worker must run in a worker thread: parentPort is null');
const { clusterDirectory, socketPath } = workerData as PgliteWorkerData;

const db = await openDurablePglite(clusterDirectory);
await rm(socketPath, { force: true });
// The pool has one connection. The second is for its replacement, while the first still closes.
const server = new PGLiteSocketServer({ db, path: socketPath, maxConnections: 2 });
await server.start();
parentPort.postMessage('ready');

await once(parentPort, 'message');
await server.stop();
await db.close();
// This ends only the worker.
process.exit();
