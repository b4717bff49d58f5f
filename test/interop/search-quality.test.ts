import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { waitUntil } from '../support/wait.js';
import { listIdsViaSearch } from '../support/protocols.js';
import { Rollcall } from '../support/rollcall.js';
import {
  MODEL,
  measureNdcgAt10,
  registerCollection,
  loadToolCollection,
  waitUntilEmbedded,
} from '../support/search-data.js';

const collection = loadToolCollection();
/** One query per card. The benchmark uses all queries. */
const sampleQueries = collection.queries.filter((_, index) => index % 10 === 0);

let dataDirectory: string;
let rollcall: Rollcall;
let lexicalNdcg: number;

async function restartWith(env: Record<string, string | undefined>) {
  expect(await rollcall.child.kill('SIGTERM')).toBe(0);
  Object.assign(rollcall.env, env);
  await rollcall.boot();
}

beforeAll(async () => {
  dataDirectory = await mkdtemp(join(tmpdir(), 'rollcall-model-'));
  rollcall = await Rollcall.start({
    ROLLCALL_EMBEDDINGS: MODEL,
    ROLLCALL_RATE_LIMIT: '0',
    NODE_PATH: '',
  });
  await registerCollection(rollcall.admin, collection);
});
afterAll(async () => {
  await rollcall.stop();
  await rm(dataDirectory, { recursive: true });
});

test('without the runtime, the log explains how to install it, and lexical nDCG@10 exceeds 0.6', async () => {
  const { child, admin } = rollcall;
  await waitUntil(() => expect(child.stdout + child.stderr).toContain('npm install --no-save'));
  lexicalNdcg = await measureNdcgAt10(admin, sampleQueries);
  expect(lexicalNdcg).toBeGreaterThan(0.6);
});

test('a model from the hub ranks better, and still finds nothing for nonsense', async () => {
  await restartWith({
    NODE_PATH: process.env.TEST_MODEL_RUNTIME,
    ROLLCALL_DATA_DIR: rollcall.env.ROLLCALL_DATA_DIR ?? dataDirectory,
  });
  await waitUntilEmbedded(rollcall.admin);
  expect(await measureNdcgAt10(rollcall.admin, sampleQueries)).toBeGreaterThan(lexicalNdcg + 0.05);
  for (const nonsense of ['xqzvk', 'asdfghjkl', 'qwertyuiop zxcvb'])
    expect(await listIdsViaSearch(rollcall.admin, nonsense)).toEqual([]);
}, 180_000);

test('the same model loads from a directory', async () => {
  const expectedIds = await listIdsViaSearch(rollcall.admin, 'Will I need an umbrella?');
  await restartWith({ ROLLCALL_EMBEDDINGS: `${rollcall.env.ROLLCALL_DATA_DIR}/models/${MODEL}` });
  await waitUntilEmbedded(rollcall.admin);
  expect(await listIdsViaSearch(rollcall.admin, 'Will I need an umbrella?')).toEqual(expectedIds);
  expect(expectedIds).not.toEqual([]);
}, 180_000);
