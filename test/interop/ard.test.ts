import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer, type Server } from 'node:tls';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { parse } from 'yaml';
import { buildCard } from '../support/cards.js';
import {
  createCertificateAuthority,
  LOOPBACK_NAMES,
  type CertificateAuthority,
} from '../support/certificates.js';
import { Child } from '../support/processes.js';
import { parseAgentIds, listIdsViaArdSearch } from '../support/protocols.js';
import { Rollcall } from '../support/rollcall.js';
import { findFreePort } from '../support/ports.js';
import { loadRealCollection } from '../support/search-data.js';

const SCHEMA_BASE_URL =
  'https://raw.githubusercontent.com/ards-project/ard-spec/main/spec/schemas/';
const readSchema = (file: string) =>
  parse(readFileSync(`../shared/data/standards/ard/v1.0/${file}`, 'utf8'));
const ajv = addFormats(new Ajv({ strict: false }))
  .addSchema([readSchema('ard-entry.schema.json'), readSchema('ai-catalog.schema.json')])
  .addSchema(readSchema('ard.openapi.yaml'), `${SCHEMA_BASE_URL}api`);

/** The schemas are read from disk: `SCHEMA_BASE_URL` is only their identifier. */
const getSchemaErrors = (schema: string, value: unknown) =>
  ajv.validate(SCHEMA_BASE_URL + schema, value) ? [] : ajv.errors;
const getApiSchemaRef = (name: string) => `api#/components/schemas/${name}`;

const { cards } = loadRealCollection();
let local: Rollcall;
let peer: Rollcall;
/** ard-sdk supports only HTTPS. */
let tlsProxy: Server;
let authority: CertificateAuthority;

beforeAll(async () => {
  const port = String(await findFreePort());
  const tlsPort = await findFreePort();
  authority = await createCertificateAuthority('test');
  tlsProxy = createServer(await authority.issue('CN=localhost', LOOPBACK_NAMES), (socket) => {
    pipeline(
      socket,
      connect(Number(local.env.ROLLCALL_HTTP_PORT), '127.0.0.1'),
      socket,
      () => undefined,
    );
  }).listen(tlsPort, '127.0.0.1');
  local = await Rollcall.start({
    ROLLCALL_PUBLIC_URL: `https://127.0.0.1:${tlsPort}`,
    ROLLCALL_ANONYMOUS_READS: 'public',
    ROLLCALL_ARD_PEERS: `http://127.0.0.1:${port}/ard`,
  });
  peer = await Rollcall.start({
    ROLLCALL_HTTP_PORT: port,
    ROLLCALL_ANONYMOUS_READS: 'public',
    ROLLCALL_ARD_PEERS: `${local.url}/ard`,
    ROLLCALL_ARD_PUBLISHER: 'there.example',
  });
  await Promise.all(
    cards.map((card, n) => local.admin.register({ card, id: `real-${n}`, visibility: 'public' })),
  );
});
afterAll(async () => {
  tlsProxy.close();
  await Promise.all([local.stop(), peer.stop()]);
});

test.each([
  ['ard.json', 'ard-entry.schema.json#/$defs/ArdManifest'],
  ['ai-catalog.json', 'ard-entry.schema.json#/$defs/ArdManifest'],
  ['ai-catalog.json', 'ai-catalog.schema.json'],
])('%s with real cards is valid under %s', async (file, schema) => {
  const { body } = await local.anonymous.get(`/.well-known/${file}`);
  expect(body.entries).toHaveLength(cards.length + 1);
  expect(getSchemaErrors(schema, body)).toEqual([]);
  expect(getSchemaErrors(schema, { ...body, entries: [{}] })).not.toEqual([]);
});

test.each([
  [
    'SearchResponse',
    '/ard/search',
    { query: { text: 'data' }, federation: 'referrals', pageSize: 100 },
  ],
  [
    'ExploreResponse',
    '/ard/explore',
    { resultType: { facets: [{ field: 'tags' }, { field: '$.metadata.*' }] } },
  ],
  ['ListResponse', '/ard/agents?pageSize=100', undefined],
  ['Error', '/ard/search', {}],
])('%s is valid', async (schema, path, request) => {
  const { body } = await local.admin.request(request ? 'POST' : 'GET', path, request);
  expect(getSchemaErrors(getApiSchemaRef(schema), body)).toEqual([]);
});

test('ard-sdk goes from the manifest to search, explore and list', async () => {
  const python = `${process.env.CI_TOOLS}/ard-client/bin/python`;
  const args = [
    'test/support/ard_client.py',
    local.env.ROLLCALL_PUBLIC_URL,
    authority.ca,
    local.admin.token,
    'weather',
  ];
  const { code, stdout, stderr } = await new Child(python, args).result();
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });

  const { found, ...results } = JSON.parse(stdout);
  expect(found.length).toBeGreaterThan(2);
  expect(results).toEqual({ errors: [], counted: cards.length, listed: 3 });
  expect(parseAgentIds(found.map((identifier: string) => ({ identifier })))).toEqual(
    await listIdsViaArdSearch(local.admin, 'weather'),
  );
});

test("two registries that are each other's peer share their public agents without a loop", async () => {
  await local.admin.register({ card: buildCard('Near Zither') });
  await peer.admin.register({ card: buildCard('Far Zither'), visibility: 'public' });
  await peer.admin.register({ card: buildCard('Inner Zither') });

  const { body, headers } = await local.admin.post('/ard/search', { query: { text: 'zither' } });
  expect(parseAgentIds(body.results).sort()).toEqual(['far-zither', 'near-zither']);
  expect(headers.get('rollcall-notice')).toBeNull();
  expect(getSchemaErrors(getApiSchemaRef('SearchResponse'), body)).toEqual([]);
});
