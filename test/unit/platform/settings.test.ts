import { readdirSync, readFileSync } from 'node:fs';
import { environmentSchema } from '../../../src/platform/config/environment.js';
import { Settings } from '../../../src/platform/config/settings.js';

test('by default the server binds to loopback and denies anonymous reads', () => {
  expect(new Settings({})).toMatchObject({
    host: '127.0.0.1',
    httpPort: 7400,
    publicUrl: 'http://127.0.0.1:7400',
    dns: { port: 7453, zone: 'agents.internal' },
    anonymousReads: 'none',
    adminSecret: undefined,
    probeIntervalSeconds: 10,
  });
});

test('egress to loopback is allowed only if the server is bound to loopback', () => {
  expect(new Settings({}).egress.networks).toHaveLength(2);
  expect(new Settings({ ROLLCALL_HOST: '0.0.0.0' }).egress).toMatchObject({
    allowsPublic: true,
    networks: [],
  });
});

test.each([
  [
    { ROLLCALL_HTTP_PROT: '1' },
    'ROLLCALL_HTTP_PROT is not a setting. Did you mean ROLLCALL_HTTP_PORT?',
  ],
  [{ ROLLCALL_HTTP_PORT: 'http' }, 'ROLLCALL_HTTP_PORT must be a number from 1 to 65535.'],
  [
    { ROLLCALL_ANONYMOUS_READS: 'true' },
    'ROLLCALL_ANONYMOUS_READS must be one of none, public, internal.',
  ],
  [{ ROLLCALL_PORT: '1' }, 'Did you mean ROLLCALL_HTTP_PORT?'],
  [{ ROLLCALL_EGRESS_ALLOW: 'public,10.0.0.0/33' }, 'ROLLCALL_EGRESS_ALLOW has "10.0.0.0/33"'],
  [{ ROLLCALL_DNS_INTERNAL: 'lan' }, 'ROLLCALL_DNS_INTERNAL has "lan"'],
  [{ DATABASE_URL: 'mysql://me:secret@db' }, /^DATABASE_URL must start with postgresql:\/\/\.$/],
  [{ DATABASE_URL: 'postgresql://db' }, 'ROLLCALL_ADMIN_SECRET is required with DATABASE_URL.'],
])('%j fails with an error that names the setting', (env, message) => {
  expect(() => new Settings(env)).toThrow(message);
});

test.each([
  ['an empty value', { ROLLCALL_HTTP_PORT: '' }],
  ['a client variable', { ROLLCALL_TOKEN: 'x' }],
  [
    'a Kubernetes service link',
    {
      ROLLCALL_SERVICE_HOST: '10.0.0.1',
      ROLLCALL_PORT_7400_TCP_PORT: '7400',
      ROLLCALL_DNS_PORT: 'udp://10.0.0.2:53',
    },
  ],
])('%s is ignored', (_, env) => {
  expect(new Settings(env)).toMatchObject({ httpPort: 7400, dns: { port: 7453 } });
});

test('every setting is documented', () => {
  const fileNames = readdirSync('docs').filter((name) => name.endsWith('.md'));
  const documentation = fileNames.map((name) => readFileSync(`docs/${name}`, 'utf8')).join();
  const settings = Object.keys(environmentSchema.shape).filter((name) => !name.startsWith('OTEL_'));
  expect(settings.filter((name) => !documentation.includes(`\`${name}\``))).toEqual([]);
});
