import { readdirSync, readFileSync } from 'node:fs';
import { createPostgresDatabase, runSql, type TestDatabase } from '../support/databases.js';

const MIGRATION_DIRECTORY = 'prisma/migrations';
const DOMAINS = ['example.com', '192.0.2.7', '2001:db8::7'];
const COMPLETE_SIGNATURE = { signer: 'acme', blocking: [] };

interface StoredAgent {
  url: string;
  signature?: object;
  isOffline?: boolean;
}

/** Keyed by owner. */
const VERIFIED: Record<string, StoredAgent> = {
  domain: { url: 'https://example.com/' },
  grpc: { url: 'grpc.example.com:443' },
  ipv4: { url: 'http://192.0.2.7:8080/' },
  ipv6: { url: 'http://[2001:db8::7]:8080/a2a' },
  offline: { url: 'https://gone.example.com/', isOffline: true },
  subdomain: { url: 'https://a.b.example.com.:8443/a2a' },
};
const UNVERIFIED: Record<string, StoredAgent> = {
  incomplete: {
    url: 'https://example.com/',
    signature: { ...COMPLETE_SIGNATURE, blocking: ['skills'] },
  },
  marked: {
    url: 'https://example.com/',
    signature: { ...COMPLETE_SIGNATURE, declaredPartial: true },
  },
  otherDomain: { url: 'https://example.com.example.net/example.com' },
  suffix: { url: 'https://notexample.com/' },
};

let database: TestDatabase;
const runQuery = (text: string, values?: unknown[]) =>
  runSql(database.env.DATABASE_URL, text, values);

/** As 0.1.0 stores an agent with one signed card. */
async function insertAgent(
  owner: string,
  { url, signature = COMPLETE_SIGNATURE, isOffline }: StoredAgent,
) {
  const attestation = {
    digest: 'd',
    signers: [{ name: 'acme', domains: DOMAINS }],
    verification: { outcome: 'valid', signatures: [signature] },
  };
  await runQuery(
    `INSERT INTO agents (id, owner, visibility, scopes, "requiredScopes", revisions, held, attestations, "requiresSignature", overrides, "createdAt", departure)
     VALUES ($1, $1, 'internal', '[]', '[]', '["d"]', '[]', $2, true, '[]', now(), $3)`,
    [owner, JSON.stringify([attestation]), isOffline ? { lastUrl: url } : null],
  );
  if (isOffline) return;
  await runQuery(
    `INSERT INTO instances ("agentId", id, url, tenant, "chosenBy", priority, weight, labels, health, reason, since)
     VALUES ($1, $1, $2, '', $1, 10, 1, '{}', 'healthy', 'assumed', now())`,
    [owner, url],
  );
  await runQuery(
    `INSERT INTO leases (id, "agentId", "instanceId", ordinal, "cardDigest", "isPinned", protocols)
     VALUES ($1, $1, $1, 1, 'd', true, '[]')`,
    [owner],
  );
}

beforeAll(async () => (database = await createPostgresDatabase()));
afterAll(() => database.remove());

test("a signer's owners become those of the agents that are verified under it", async () => {
  const [initial, ...later] = readdirSync(MIGRATION_DIRECTORY)
    .filter((name) => /^\d/.test(name))
    .map((name) => readFileSync(`${MIGRATION_DIRECTORY}/${name}/migration.sql`, 'utf8'));
  await runQuery(initial);
  for (const id of ['acme', 'unused'])
    await runQuery(`INSERT INTO resources VALUES ('signer', $1, $2)`, [
      id,
      { id, domains: DOMAINS },
    ]);
  for (const [owner, agent] of Object.entries({ ...VERIFIED, ...UNVERIFIED }))
    await insertAgent(owner, agent);

  for (const migration of later) await runQuery(migration);

  expect(
    await runQuery(`SELECT document FROM resources WHERE kind = 'signer' ORDER BY id`),
  ).toEqual([
    { document: { id: 'acme', domains: DOMAINS, owners: Object.keys(VERIFIED) } },
    { document: { id: 'unused', domains: DOMAINS } },
  ]);
  // A replica that was running before the migration detects it through the log's last change.
  expect(
    await runQuery('SELECT subject, edits FROM changes JOIN log_head USING (seq)'),
  ).toMatchObject([
    {
      subject: 'acme',
      edits: [{ table: 'resources', after: { owners: Object.keys(VERIFIED) } }],
    },
  ]);
});
