import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Retries `check` until it stops throwing. The default `timeoutMs` only guards against a hang. */
export async function waitUntil<T>(check: () => T | Promise<T>, timeoutMs = 20_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}
