import { pbkdf2 } from 'node:crypto';
import { promisify } from 'node:util';
import * as fc from 'fast-check';
import {
  HostResolver,
  type HostResolverOptions,
} from '../../../src/platform/outbound/host-resolver.js';
import {
  listQueryNames,
  parseResolverConfig,
} from '../../../src/platform/outbound/resolver-config.js';
import { JsonServer } from '../../support/json-server.js';
import { MockNameServer } from '../../support/mock-name-server.js';
import { buildOutboundRequest, useOutbound } from '../../support/outbound.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';

const SERVFAIL = 2;
const createClient = useOutbound();
const { directory: configDirectory, write } = useTemporaryDirectory();
let nameServer: MockNameServer;

beforeEach(async () => {
  nameServer = await MockNameServer.start({
    'dual.test': ['127.0.0.1', '::1'],
    'agent.svc.test': ['127.0.0.2'],
    'agent.team.svc.test': ['127.0.0.3'],
    'agent.team': ['127.0.0.4'],
    'agent.broken.test': SERVFAIL,
    'mixed.test': ['127.0.0.9', '127.0.0.1'],
  });
});
afterEach(() => nameServer.stop());

function createResolver(
  files: Record<string, string> = {},
  systemLookup: HostResolverOptions['systemLookup'] = () => Promise.reject(new Error('Not found')),
): HostResolver {
  const defaults = { hosts: '', 'resolv.conf': 'search .', 'nsswitch.conf': 'hosts: files dns' };
  for (const [name, text] of Object.entries({ ...defaults, ...files })) write(name, text);
  return new HostResolver({ configDirectory, nameServers: [nameServer.address], systemLookup });
}

async function resolveAddresses(resolver: HostResolver, host: string): Promise<string[]> {
  return (await resolver.resolveHost(host)).map(({ address }) => address);
}

test('a name resolves to its IPv4 and IPv6 addresses', async () => {
  expect(await createResolver().resolveHost('dual.test')).toEqual([
    { address: '127.0.0.1', family: 4, ttl: 5 },
    { address: '::1', family: 6, ttl: 5 },
  ]);
});

test.each([
  ['dual.test', ['127.0.0.7', '::1']],
  ['alias.', ['127.0.0.7']],
  ['localhost', ['127.0.0.1', '::1']],
  ['agent.localhost', ['127.0.0.1', '::1']],
])('%s resolves without a DNS query', async (host, expected) => {
  const hosts = '# 127.0.0.8 dual.test\n127.0.0.7\tDual.test alias # localhost\r\n::1 dual.test';
  expect(await resolveAddresses(createResolver({ hosts }), host)).toEqual(expected);
  expect(nameServer.queriedNames).toEqual([]);
});

test.each([
  ['search other.test svc.test', 'agent', '127.0.0.2'],
  ['search broken.test svc.test', 'agent', '127.0.0.2'],
  ['search other.test\ndomain svc.test', 'agent', '127.0.0.2'],
  ['search svc.test', 'agent.team', '127.0.0.4'],
  ['search svc.test\noptions ndots:5', 'agent.team', '127.0.0.3'],
  ['search svc.test\noptions ndots:5', 'agent.team.', '127.0.0.4'],
])('with resolv.conf %j, %s resolves to %s', async (text, host, expected) => {
  expect(await resolveAddresses(createResolver({ 'resolv.conf': text }), host)).toEqual([expected]);
});

test('LOCALDOMAIN and RES_OPTIONS override resolv.conf', () => {
  const env = { LOCALDOMAIN: 'a.test b.test', RES_OPTIONS: 'ndots:99' };
  expect(parseResolverConfig('search c.test\noptions ndots:2 timeout:1', env, 'host')).toEqual({
    searchDomains: ['a.test', 'b.test'],
    ndots: 15,
    timeoutMs: 1000,
    attempts: 2,
  });
});

test('a relative name is queried once as given and once in each search domain', async () => {
  const domain = fc.domain();
  await fc.assert(
    fc.property(domain, fc.array(domain), fc.nat(15), (host, searchDomains, ndots) => {
      const names = listQueryNames(host, { searchDomains, ndots, timeoutMs: 1, attempts: 1 });
      expect(names).toHaveLength(searchDomains.length + 1);
      expect(names.at(host.split('.').length > ndots ? 0 : -1)).toBe(host);
    }),
  );
});

test('an unknown name fails with host_not_found', async () => {
  await expect(createResolver().resolveHost('missing.test')).rejects.toMatchObject({
    failure: 'host_not_found',
    message: expect.stringContaining('missing.test'),
  });
});

test('a name that DNS does not have is passed to the other sources in nsswitch.conf', async () => {
  const resolver = createResolver(
    { 'nsswitch.conf': 'hosts: files mdns4_minimal [NOTFOUND=return] dns' },
    () => Promise.resolve([{ address: '127.0.0.5', family: 4 }]),
  );
  expect(await resolveAddresses(resolver, 'printer.local')).toEqual(['127.0.0.5']);
});

test('another name and a thread pool task complete before any of 300 slow names', async () => {
  const systemLookup = jest.fn();
  const resolver = createResolver(
    { 'resolv.conf': 'search .\noptions timeout:3 attempts:1', 'nsswitch.conf': 'hosts: dns mdns' },
    systemLookup,
  );
  let failureCount = 0;
  const slowLookups: Promise<unknown>[] = [];
  for (let index = 0; index < 300; index++) {
    slowLookups.push(resolver.resolveHost(`slow-${index}.test`).catch(() => failureCount++));
    // Lets the name server read, so that its receive buffer does not overflow.
    await new Promise(setImmediate);
  }

  expect(await resolveAddresses(resolver, 'agent.team')).toEqual(['127.0.0.4']);
  await promisify(pbkdf2)('password', 'salt', 1, 8, 'sha256');
  expect(failureCount).toBe(0);
  await Promise.all(slowLookups);
  expect(failureCount).toBe(300);
  expect(systemLookup).not.toHaveBeenCalled();
});

test('a request connects only to the resolved addresses that the egress rule allows', async () => {
  const server = await JsonServer.start(() => 204);
  const sendRequest = async (allowList: string) => {
    const client = createClient(allowList, undefined, { resolver: createResolver() });
    const request = buildOutboundRequest(server.url.replace('127.0.0.1', 'mixed.test'), {
      body: '{}',
    });
    return client.request(request);
  };
  try {
    expect((await sendRequest('127.0.0.1')).status).toBe(204);
    await expect(sendRequest('127.0.0.9')).rejects.toMatchObject({ failure: 'connection_refused' });
    await expect(sendRequest('127.0.0.8')).rejects.toMatchObject({ failure: 'egress_forbidden' });
  } finally {
    server.stop();
  }
});
