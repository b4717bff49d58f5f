import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildCard } from '../support/cards.js';
import { createPostgresDatabase, type TestDatabase } from '../support/databases.js';
import { runCliCommand, fetchStableResponses } from '../support/exports.js';
import { Rollcall } from '../support/rollcall.js';
import { SAMPLE } from '../support/sample-registry.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const FIXTURE_DIRECTORY = 'test/fixtures/stored-data';
const releases = readdirSync(FIXTURE_DIRECTORY).filter((name) => name !== 'README.md');

test('this release has its stored data', () => {
  expect(releases).toContain(JSON.parse(readFileSync('package.json', 'utf8')).version);
});

describe.each(releases)('what release %s stored', (release) => {
  const getFixturePath = (name: string) => join(FIXTURE_DIRECTORY, release, name);
  const { directory } = useTemporaryDirectory();
  let database: TestDatabase;
  beforeEach(async () => (database = await createPostgresDatabase()));
  afterEach(() => database.remove());

  const restorers = {
    'an embedded data directory': () => {
      execFileSync('tar', ['-xf', getFixturePath('embedded.tar.xz'), '-C', directory]);
      return { ROLLCALL_DATA_DIR: directory };
    },
    'a Postgres dump': () => {
      const url = database.env.DATABASE_URL as string;
      execFileSync('pg_restore', ['--no-owner', '-d', url, getFixturePath('postgres.dump')]);
      return database.env;
    },
    'a Postgres dump that is restored over a migrated database': async () => {
      const url = database.env.DATABASE_URL as string;
      await runCliCommand(['import', getFixturePath('export.jsonl.gz')], database.env);
      const options = ['--no-owner', '--clean', '--if-exists', '--single-transaction'];
      execFileSync('pg_restore', [...options, '-d', url, getFixturePath('postgres.dump')]);
      return database.env;
    },
    'an export': () =>
      runCliCommand(['import', getFixturePath('export.jsonl.gz')], database.env).then(
        () => database.env,
      ),
    'an export that is imported into the embedded database': async () => {
      const env = { ROLLCALL_DATA_DIR: join(directory, 'imported') };
      await runCliCommand(['import', getFixturePath('export.jsonl.gz')], env);
      return env;
    },
  };

  test.each(Object.entries(restorers))('is served from %s', async (_, restore) => {
    const {
      replies: expectedResponses,
      leaseId,
      clientSecret,
    } = JSON.parse(readFileSync(getFixturePath('expected.json'), 'utf8'));
    const rollcall = await Rollcall.start({ ...(await restore()), ROLLCALL_EGRESS_ALLOW: 'none' });
    try {
      expect(await fetchStableResponses(rollcall.admin)).toMatchObject(expectedResponses);
      expect((await rollcall.admin.put(`/leases/${leaseId}`)).status).toBe(200);
      await rollcall.admin.register({ card: buildCard('newcomer', { skills: ['review'] }) });
      const reader = await rollcall.anonymous.login(SAMPLE, clientSecret);
      expect((await reader.listAgentIds('capability=review')).toSorted()).toEqual([
        'newcomer',
        SAMPLE,
      ]);
    } finally {
      await rollcall.stop();
    }
  });
});
