import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { EXCLUDED_TABLES } from '../../../src/operations/backup/tables.js';
import { Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import {
  createDatabase,
  createEmbeddedDatabase,
  type TestDatabase,
} from '../../support/databases.js';
import { waitUntil } from '../../support/wait.js';
import { runCliCommand, fetchStableResponses, unpackExport } from '../../support/exports.js';
import { spawnCli } from '../../support/processes.js';
import { NamespacedApi } from '../../support/protocols.js';
import { Rollcall } from '../../support/rollcall.js';
import { seedRegistry, SAMPLE, type Sample } from '../../support/sample-registry.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const { directory, write } = useTemporaryDirectory();
const file = join(directory, 'live.jsonl.gz');
let source: TestDatabase;
let target: TestDatabase;
let rollcall: Rollcall;
let targetServer: Rollcall | undefined;
let sample: Sample;

// The source is always embedded. The target is Postgres, if there is one.
beforeAll(async () => {
  [source, target] = await Promise.all([createEmbeddedDatabase(), createDatabase()]);
  rollcall = await Rollcall.start(source.env);
  sample = await seedRegistry(rollcall.admin);
  await runCliCommand(['export', file], source.env);
});
afterAll(async () => {
  await Promise.all([rollcall.stop(), targetServer?.stop()]);
  await Promise.all([source.remove(), target.remove()]);
});

const schema = readFileSync('prisma/schema.prisma', 'utf8');

test('every table in the schema is exported or in EXCLUDED_TABLES', () => {
  const tables = [...schema.matchAll(/@@map\("(\w+)"\)/g)].map(([, name]) => name);
  expect(tables).toHaveLength(schema.match(/^model /gm)?.length ?? 0);
  expect(new Set([...Object.keys(unpackExport(file).rows), ...EXCLUDED_TABLES])).toEqual(
    new Set(tables),
  );
});

test('the schema has no sequence, which an import would not restore', () => {
  expect(schema).not.toContain('autoincrement()');
});

test('only its owner can read the file', () => {
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test.each([
  [['export', file], /exists\. Add --force/],
  [['export', directory, '--force'], /is not a file/],
  [['export', join(directory, 'absent', 'file')], /Cannot write .*no such file or directory/],
  [['import', join(directory, 'absent')], /Cannot read .*no such file or directory/],
  [['import', write('unpacked.jsonl', '{"format":"rollcall-export"}\n')], /gzip it again/],
  [['import', file, '--replace'], /Another Rollcall is using/],
])('invalid command %# fails with a specific message', async (args, expectedMessage) => {
  await expect(runCliCommand(args, source.env)).rejects.toThrow(expectedMessage);
});

test('exporting from a directory with no database does not create one', async () => {
  const ROLLCALL_DATA_DIR = join(directory, 'mistyped');
  await expect(runCliCommand(['export', '-'], { ROLLCALL_DATA_DIR })).rejects.toThrow(
    'There is no database',
  );
  expect(existsSync(ROLLCALL_DATA_DIR)).toBe(false);
});

test('a stalled export blocks no write, and contains the snapshot from its start', async () => {
  // Exceeds the socket buffer.
  for (const id of ['large-1', 'large-2']) {
    await rollcall.admin.register({
      card: buildCard(id, { 'x-pad': randomBytes(400_000).toString('hex') }),
    });
  }
  const reader = connect(join(source.env.ROLLCALL_DATA_DIR as string, 'database', 'export.sock'));
  await once(reader, 'readable');
  await rollcall.admin.register({ card: buildCard('meanwhile') });
  const exported = await text(reader);
  expect(['large-2', 'meanwhile'].filter((id) => exported.includes(id))).toEqual(['large-2']);
});

test('export and import through a pipe preserve all rows, tokens, secrets and leases', async () => {
  const { lease } = await rollcall.admin.register({ card: buildCard('brief'), ttl: 4 });
  await rollcall.admin.post('/namespaces', { name: 'prod', dnsNetworks: ['192.0.2.0/24'] });
  await new NamespacedApi(rollcall.admin, 'prod').register({ card: buildCard(SAMPLE) });
  const before = await fetchStableResponses(rollcall.admin);
  await rollcall.shutDown();
  const [original, copy] = [join(directory, 'original'), join(directory, 'copy')];
  await runCliCommand(['export', original], source.env);

  const [exporter, importer] = [
    spawnCli(['export', '-'], source.env),
    spawnCli(['import', '-'], target.env),
  ];
  exporter.process.stdout?.setEncoding('latin1').on('data', (bytes: string) => {
    importer.process.stdin?.write(bytes, 'latin1');
  });
  expect(await exporter.exited).toBe(0);
  importer.process.stdin?.end();
  expect(await importer.result()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Imported 11 agent(s)'),
  });
  await runCliCommand(['export', copy], target.env);
  expect(unpackExport(copy).rows).toEqual(unpackExport(original).rows);

  await waitUntil(() => expect(Date.now()).toBeGreaterThan(Date.parse(lease.expiresAt)));
  targetServer = await Rollcall.start({ ...target.env, ROLLCALL_EGRESS_ALLOW: 'none' });
  const withOldToken = new Api(targetServer.url, rollcall.admin.token);
  for (const id of [lease.id, sample.leaseId]) {
    expect((await withOldToken.put(`/leases/${id}`)).status).toBe(200);
  }
  expect(await fetchStableResponses(withOldToken)).toEqual(before);
  expect((await withOldToken.get('/namespaces')).body.namespaces).toMatchObject([
    { name: 'default', agents: 9 },
    { name: 'prod', agents: 1, dnsNetworks: ['192.0.2.0/24'] },
    { name: SAMPLE, agents: 1, quotas: { agents: 10 } },
  ]);
  const reader = await targetServer.anonymous.login(SAMPLE, sample.clientSecret);
  expect(await reader.listAgentIds('trust=verified')).toEqual([SAMPLE]);
}, 120_000);
