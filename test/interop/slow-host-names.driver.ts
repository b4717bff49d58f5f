// Runs in the network and mount namespaces that slow-host-names.test.ts creates, where
// /etc/resolv.conf names 127.0.0.1. Prints the probe result of each host name as JSON.
import { buildCard } from '../support/cards.js';
import { waitUntil } from '../support/wait.js';
import { JsonServer } from '../support/json-server.js';
import { MockNameServer } from '../support/mock-name-server.js';
import { Rollcall } from '../support/rollcall.js';

const SLOW_NAME_COUNT = 20;
const hosts = process.argv.slice(2);

const nameServer = await MockNameServer.start(
  { 'fast.example.test': ['127.0.0.1'], 'short.team.svc.cluster.test': ['127.0.0.1'] },
  53,
);
const agent = await JsonServer.start(({ body }) => ({ jsonrpc: '2.0', id: body.id, result: {} }));
const rollcall = await Rollcall.start({ ROLLCALL_RATE_LIMIT: '0' });
const registerAgent = (id: string, host: string): Promise<unknown> =>
  rollcall.admin.register({
    card: buildCard(id, { url: agent.url.replace('127.0.0.1', host) }),
    probe: 'a2a',
  });

try {
  await Promise.all(
    Array.from({ length: SLOW_NAME_COUNT }, (_, index) =>
      registerAgent(`slow-${index}`, `slow-${index}.example.test`),
    ),
  );
  const reasons = await Promise.all(
    hosts.map(async (host, index) => {
      await registerAgent(`agent-${index}`, host);
      return waitUntil(async () => {
        const { body } = await rollcall.admin.get(`/agents/agent-${index}/health`);
        return [host, body.instances[0].lastProbe.reason];
      });
    }),
  );
  console.log(JSON.stringify(Object.fromEntries(reasons)));
} finally {
  await rollcall.stop();
  agent.stop();
  nameServer.stop();
}
