import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

// A port stays unbound until its server starts, so each Jest worker counts through its own range.
// The ranges start above 10080, which browsers and `fetch` block.
const RANGE_COUNT = 16;
const RANGE_SIZE = 1300;
const FIRST_PORT = 11_000 + (Number(process.env.JEST_WORKER_ID ?? 0) % RANGE_COUNT) * RANGE_SIZE;
let offset = randomInt(RANGE_SIZE);

/** Returns a loopback port that is free for TCP and UDP, below the ephemeral port range. */
export async function findFreePort(): Promise<number> {
  for (;;) {
    const port = FIRST_PORT + (offset++ % RANGE_SIZE);
    const tcp = createServer();
    const udp = createSocket('udp4');
    try {
      await once(tcp.listen(port, '127.0.0.1'), 'listening');
      await once(udp.bind(port, '127.0.0.1'), 'listening');
      return port;
    } catch {
      // The port is in use: retry with another.
    } finally {
      await Promise.all([once(tcp.close(), 'close'), once(udp.close(), 'close')]);
    }
  }
}
