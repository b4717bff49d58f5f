import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildCard } from '../../support/cards.js';
import { useChildProcesses } from '../../support/children.js';
import { createDatabase } from '../../support/databases.js';
import { runCliCommand } from '../../support/exports.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { spawnCli } from '../../support/processes.js';
import { Rollcall } from '../../support/rollcall.js';
import { waitUntil } from '../../support/wait.js';

const rollcall = useRollcall();
const mock = useMocks();
const trackProcess = useChildProcesses();
let directory: string;
beforeAll(async () => (directory = await mkdtemp(join(tmpdir(), 'rollcall-options-'))));
afterAll(() => rm(directory, { recursive: true }));

async function applyAgents(agents: object[], ...flags: string[]): Promise<string[]> {
  const path = join(directory, 'agents.json');
  await writeFile(path, JSON.stringify({ agents }));
  const args = ['apply', '-f', path, '--probe', 'none', '--json', ...flags];
  const { stdout } = await spawnCli(args, rollcall.env).result();
  return JSON.parse(stdout).map(({ outcome }) => outcome);
}

test('the sidecar sends --capability and --served-name', async () => {
  const { url } = await mock(() => buildCard('announced'));
  const flags = '--probe none --capability Tax --capability vat --served-name Other'.split(' ');
  trackProcess(spawnCli(['announce', url, ...flags], rollcall.env));
  await waitUntil(async () =>
    expect(await rollcall.admin.getAgent('announced')).toMatchObject({
      capabilities: ['tax', 'vat'],
      instances: [{ servedName: 'Other' }],
    }),
  );
});

describe('apply', () => {
  const item = { card: buildCard('applied'), capabilities: ['Loans'], servedName: 'Other' };
  beforeAll(() => applyAgents([item]));

  test("sends an item's capabilities and servedName", async () => {
    expect(await rollcall.admin.getAgent('applied')).toMatchObject({
      capabilities: ['loans'],
      instances: [{ servedName: 'Other' }],
    });
  });

  test.each([
    ['unchanged', {}],
    ['updated', { capabilities: ['bonds'] }],
  ])('predicts %s for the change %j', async (outcome, change) => {
    expect(await applyAgents([{ ...item, ...change }], '--dry-run')).toEqual([outcome]);
  });

  test('fails only the item whose card is unavailable', async () => {
    const agents = [{ cardUrl: 'https://cold.example/' }, { card: buildCard('warm') }];
    // Without Retry-After, the client does not wait and retry.
    const registry = await mock(({ body }, response) =>
      body.includes('cardUrl')
        ? response
            .writeHead(503, { 'content-type': 'application/json' })
            .end(JSON.stringify({ code: 'card_unavailable', detail: 'Unavailable.' }))
        : { outcome: 'created', warnings: [] },
    );
    const path = join(directory, 'cold.json');
    await writeFile(path, JSON.stringify({ agents }));
    const env = { ROLLCALL_URL: registry.url, ROLLCALL_TOKEN: 'token' };
    const { stdout } = await spawnCli(['apply', '-f', path, '--json'], env).result();
    expect(JSON.parse(stdout)).toMatchObject([{ outcome: 'failed' }, { outcome: 'created' }]);
  });
});

test('declared capabilities survive an export and an import', async () => {
  await rollcall.admin.register({ card: buildCard('exported'), capabilities: ['archived'] });
  const path = join(directory, 'export.gz');
  await runCliCommand(['export', path], rollcall.env);
  const database = await createDatabase();
  await runCliCommand(['import', path], database.env);
  const restored = await Rollcall.start(database.env);
  try {
    expect(await restored.admin.listAgentIds('capability=archived')).toEqual(['exported']);
  } finally {
    await restored.stop();
    await database.remove();
  }
});
