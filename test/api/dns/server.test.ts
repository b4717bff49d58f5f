import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { buildCard } from '../../support/cards.js';
import { runCli } from '../../support/command-host.js';
import {
  decodeResponse,
  DnsClient,
  encodeQuery,
  frameMessage,
  TYPES,
  ZONE,
} from '../../support/dns-client.js';
import { waitUntil, sleep } from '../../support/wait.js';
import { findFreePort } from '../../support/ports.js';
import { Rollcall } from '../../support/rollcall.js';

const secondary = createSocket('udp4');
const notifications: ReturnType<typeof decodeResponse>[] = [];
let rollcall: Rollcall;

beforeAll(async () => {
  await once(secondary.bind(0, '127.0.0.1'), 'listening');
  secondary.on('message', (packet, { port, address }) => {
    // Drops the first NOTIFY, to simulate packet loss.
    if (notifications.push(decodeResponse(packet)) === 1) return;
    secondary.send(Buffer.from(packet).fill(0xa4, 2, 3), port, address);
  });
  rollcall = await Rollcall.start({ ROLLCALL_DNS_NOTIFY: `127.0.0.1:${secondary.address().port}` });
});
afterAll(async () => {
  secondary.close();
  await rollcall.stop();
});

test('a secondary is notified until it acknowledges, and then again only after a change', async () => {
  await waitUntil(() => expect(notifications).toHaveLength(2));
  expect(notifications[1]).toMatchObject({
    header: { qr: 0, opcode: 4, aa: 1 },
    questions: [{ name: ZONE, type: TYPES.SOA }],
  });
  await sleep(1500);
  expect(notifications).toHaveLength(2);

  await rollcall.admin.register({ card: buildCard('Newcomer') });
  await waitUntil(() => expect(notifications).toHaveLength(3));
});

test('an open DNS connection does not block shutdown', async () => {
  const socket = new DnsClient(rollcall.dnsPort).connect();
  socket.write(frameMessage(encodeQuery('', 'SOA')));
  await once(socket, 'data');
  expect(await rollcall.shutDown()).toBe(0);
});

test.each([
  ['UDP', (port: number) => createSocket('udp4').bind(port, '127.0.0.1')],
  ['TCP', (port: number) => createServer().listen(port, '127.0.0.1')],
])('startup fails and names the setting if the %s port is in use', async (_, bindPort) => {
  await rollcall.shutDown();
  const port = await findFreePort();
  const server = bindPort(port);
  await once(server, 'listening');
  const env = { ...rollcall.env, ROLLCALL_DNS_PORT: String(port) };
  expect(await runCli(['serve'], env).finally(() => server.close())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      `Cannot listen on port ${port} of 127.0.0.1: it is in use. Check ROLLCALL_DNS_PORT`,
    ),
  });
});
