import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { getErrorCode } from '../../../common/problem.js';

/** The guard is held for about 1 ms, so `stale` applies only after a crash within that time. */
const GUARD_LOCK_OPTIONS = {
  stale: 2000,
  retries: { retries: 60, minTimeout: 50, maxTimeout: 50 },
};

/**
 * Locks `directory` and returns the unlock function, or undefined if another process holds the
 * lock. The holder listens on a socket, so the kernel reports immediately whether it is alive, even
 * if it is suspended or in another container. The lock relies on neither a timeout nor a process
 * id.
 */
export async function lockDirectory(
  directory: string,
): Promise<(() => Promise<unknown>) | undefined> {
  const path = join(directory, 'holder.sock');
  const releaseGuard = await lock(directory, {
    ...GUARD_LOCK_OPTIONS,
    lockfilePath: join(directory, 'guard'),
  });
  try {
    if (await isListening(path)) return undefined;
    await rm(path, { force: true });
    const lockServer = createServer((socket) => socket.destroy()).unref();
    await once(lockServer.listen(path), 'listening');
    return () => once(lockServer.close(), 'close');
  } finally {
    await releaseGuard();
  }
}

/** Returns undefined if the socket at `path` is missing, or its process has exited. */
export async function connectIfListening(path: string): Promise<Socket | undefined> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return socket;
  } catch (error) {
    if (getErrorCode(error) === 'ECONNREFUSED' || getErrorCode(error) === 'ENOENT')
      return undefined;
    throw error;
  }
}

function isListening(path: string): Promise<boolean> {
  return connectIfListening(path).then(
    (socket) => socket?.destroy() !== undefined,
    () => true,
  );
}
