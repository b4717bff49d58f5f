import { SendMessageRequest } from '@a2a-js/sdk';
import type { Client } from '@a2a-js/sdk/client';
import { AgentPool } from '../../../clients/typescript/src/a2a/index.js';
import { findByDns, Rollcall } from '../../../clients/typescript/src/index.js';
import { buildCard } from '../../support/cards.js';
import { buildMessageResponse } from '../../support/driver-session.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { findFreePort } from '../../support/ports.js';
import { Child } from '../../support/processes.js';
import { ADMIN_SECRET } from '../../support/rollcall.js';

const rollcall = useRollcall();
const mock = useMocks();

const registerInstance = (skill: string, endpoint: string, options = {}) =>
  rollcall.admin.register({ card: buildCard(skill, { skills: [skill] }), endpoint, ...options });

async function sendMessage(client: Client, { url }: { url: string }) {
  const message = { messageId: 'q', role: 'ROLE_USER', parts: [{ text: 'Hello' }] };
  await client.sendMessage(SendMessageRequest.fromJSON({ message }));
  return url;
}

test('a call with a cached token succeeds as soon as the missing scope is granted', async () => {
  const { body } = await rollcall.admin.post('/clients', { id: 'late', scopes: ['agents:read'] });
  const client = new Rollcall({ url: rollcall.url, client: { id: 'late', secret: body.secret } });
  await client.find('anything');
  await rollcall.admin.patch('/clients/late', { scopes: ['agents:write'] });
  expect((await client.register(buildCard('Late'), { probe: 'none' })).outcome).toBe('created');
});

test('a pool does not retry while a concurrent request is in flight', async () => {
  const [agent, standby] = [await mock(() => undefined), await mock(buildMessageResponse)];
  await registerInstance('concurrent', agent.url, { priority: 1 });
  await registerInstance('concurrent', standby.url, { priority: 2 });
  const unreachableUrl = `http://127.0.0.1:${await findFreePort()}/`;
  const client = new Rollcall({ url: rollcall.url, token: rollcall.admin.token });
  let requestCount = 0;
  const pool = new AgentPool(
    { agents: () => client.find('concurrent') },
    { fetch: (url, init) => fetch(++requestCount === 2 ? unreachableUrl : url, init) },
  );
  await expect(
    pool.call((...args) => Promise.all([sendMessage(...args), sendMessage(...args)])),
  ).rejects.toThrow('fetch failed');
  expect(standby.requests).toEqual([]);
});

describe('discovery over DNS', () => {
  const resolveByDns = (capability: string, port = rollcall.dnsPort) =>
    findByDns(capability, { zone: 'agents.internal', servers: [`127.0.0.1:${port}`] });

  it('returns full URLs of any length that a pool can call', async () => {
    const url = `${(await mock(buildMessageResponse)).url}/${'deep/'.repeat(80)}`;
    await registerInstance('by-dns', url, { priority: 3, weight: 7 });
    await registerInstance('by-dns', 'https://unproven.example.com/', { ttl: undefined });
    expect(await resolveByDns('By DNS')).toMatchObject([
      { id: 'by-dns', instances: [{ url, priority: 3, weight: 7, binding: 'JSONRPC' }] },
    ]);
    expect(await new AgentPool({ agents: () => resolveByDns('by-dns') }).call(sendMessage)).toBe(
      url,
    );
  });

  it('distinguishes an empty result from an unreachable server and an invalid label', async () => {
    expect(await resolveByDns('nobody')).toEqual([]);
    await expect(resolveByDns('nobody', await findFreePort())).rejects.toMatchObject({
      code: 'unreachable',
    });
    await expect(resolveByDns('C++')).rejects.toThrow('rollcall capabilities');
  });
});

describe('an announcement', () => {
  const runProgram = (name: string, exitScript: string) => {
    const script = `import { announce } from 'a2a-rollcall/client';
      const work = setInterval(() => {}, 1000);
      await announce(${JSON.stringify(buildCard(name))}, { probe: 'none' }).registered;
      ${exitScript}`;
    const env = { ROLLCALL_URL: rollcall.url, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET };
    return new Child(process.execPath, ['--input-type=module', '--eval', script], env).result();
  };

  it.each([
    ['idle', 'clearInterval(work)', 0, ''],
    ['exiting', 'process.exit(5)', 5, ''],
    ['abrupt', "process.on('SIGTERM', () => process.exit(6)); process.kill(process.pid)", 6, ''],
    [
      'reraising',
      "process.once('SIGTERM', () => process.kill(process.pid)); process.kill(process.pid)",
      null,
      '',
    ],
    [
      'graceful',
      `process.once('SIGTERM', () => setTimeout(() => { console.log('done'); clearInterval(work); }, 300));
       process.kill(process.pid)`,
      0,
      'done\n',
    ],
  ])('is withdrawn when a program ends: %s', async (id, exitScript, code, stdout) => {
    expect(await runProgram(id, exitScript)).toEqual({
      code,
      stdout,
      stderr: expect.stringMatching(/^rollcall: Registered .*\n$/),
    });
    expect((await rollcall.admin.getAgent(id)).reason).toBe('lease_released');
  });
});
