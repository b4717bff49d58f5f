// Cards and agents at their limits, on each route that reads them.
import { stringify } from 'yaml';
import { MAX_INSTANCES_PER_AGENT } from '../src/domain/agents/agent.js';
import { MAX_CARD_BYTES, MAX_SKILLS } from '../src/domain/cards/limits.js';
import { assertSuccess, type Api } from '../test/support/api.js';
import { buildCard, buildSkill } from '../test/support/cards.js';
import { DnsClient } from '../test/support/dns-client.js';
import { createTestKey, type TestKey } from '../test/support/signing.js';
import { registerFleet } from './support/fleet.js';
import { printResult } from './support/report.js';
import { withEnvironment } from './support/environment.js';
import { assertAnswered, measureMaxStallMs, measureJobs, type Jobs } from './support/timing.js';
import { generateWord } from './support/varied-fleet.js';

/** Reserves 8 KiB for a signature and the registration options. */
const MAX_CONTENT_BYTES = MAX_CARD_BYTES - 8192;
const REVISION_COUNT = 5;

const createArray = <T>(count: number, create: (index: number) => T): T[] =>
  Array.from({ length: Math.floor(count) }, (_, index) => create(index));
const withParams = (params: object): object => ({
  capabilities: { extensions: [{ uri: 'https://example.com/extension', params }] },
});

/** Card members that each fill a card in a different way. */
const CARD_CONTENTS: Record<string, object> = {
  skills: {
    skills: createArray(MAX_SKILLS, (n) =>
      buildSkill(`skill-${n}`, {
        description: createArray(90, (w) => generateWord(n * 31 + w)).join(' '),
        tags: createArray(7, (t) => generateWord(n * 7 + t)),
      }),
    ),
  },
  text: { description: createArray(MAX_CONTENT_BYTES / 12, generateWord).join(' ') },
  members: withParams(
    Object.fromEntries(createArray(MAX_CONTENT_BYTES / 20, (n) => [generateWord(n), 'x'])),
  ),
  values: withParams({ list: createArray(MAX_CONTENT_BYTES / 16, (n) => [{ a: n % 10 }, '']) }),
};

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall: { admin, anonymous, dnsPort } }) => {
    const key = await createTestKey();
    assertSuccess(
      await admin.post('/signers', { name: 'bench', jwks: key.jwks, domains: ['example.com'] }),
    );
    for (const [contentName, content] of Object.entries(CARD_CONTENTS)) {
      console.log(`\nA card of about 1 MB, filled with ${contentName}`);
      await measureJobs(anonymous, await buildCardJobs(admin, key, contentName, content));
    }

    console.log(`\nAn agent with ${MAX_INSTANCES_PER_AGENT} instances`);
    const buildInstanceRegistration = (n: number): object => ({
      card: buildCard('crowd', { skills: ['crowd'] }),
      endpoint: `https://host-${n}.example.com/`,
      probe: 'assume',
    });
    const { perSecond } = await registerFleet(
      admin,
      MAX_INSTANCES_PER_AGENT,
      buildInstanceRegistration,
    );
    printResult('Registering them, concurrency 32', perSecond, 'per second');
    printResult('  maximum stall', await measureMaxStallMs(anonymous), 'ms');
    await measureJobs(
      anonymous,
      {
        'Look it up': () => admin.listAgentIds('capability=crowd'),
        'Its detail': () => admin.getAgent('crowd'),
        'DNS SRV': () => assertAnswered(new DnsClient(dnsPort).queryUdp('_a2a._tcp.crowd', 'SRV')),
      },
      (run) => admin.register({ ...buildInstanceRegistration(0), ttl: undefined, weight: 2 + run }),
    );
  });
}

async function buildCardJobs(admin: Api, key: TestKey, id: string, content: object): Promise<Jobs> {
  const cards = createArray(REVISION_COUNT, (n) =>
    buildCard(id, { ...content, version: `1.${n}.0` }),
  );
  const signed = await Promise.all(
    cards.map((card) => key.signAs('python-1.1', card) as Promise<object>),
  );
  const createPostJob = (path: string, bodies: string[]) => async (run: number) =>
    assertSuccess(await admin.post(path, bodies[run])) as unknown;
  const createGetJob = (path: string) => async () =>
    assertSuccess(await admin.get(path)) as unknown;
  const options = { probe: 'none', ttl: 3600 };
  const json = cards.map((card) => JSON.stringify({ card, ...options }));
  const yaml = cards.map((card) =>
    stringify(
      { card, ...options },
      { collectionStyle: 'flow', lineWidth: 0, flowCollectionPadding: false, indent: 1 },
    ),
  );
  return {
    'Register it': createPostJob('/agents', json),
    '  as YAML': createPostJob(
      '/agents',
      yaml.map((text) => `---\n${text.replace(/\n\s*/g, '')}`),
    ),
    '  signed': createPostJob(
      '/agents',
      signed.map((card) => JSON.stringify({ card, id: `${id}-signed`, ...options })),
    ),
    'Preview it': createPostJob('/agents/preview', json),
    'Its detail, with findings': createGetJob(`/agents/${id}`),
    'Its revisions': createGetJob(`/agents/${id}/revisions`),
    'Its card': createGetJob(`/agents/${id}/card`),
    'Search, which indexes it': createGetJob(`/agents?q=${generateWord(5)}`),
  };
}
