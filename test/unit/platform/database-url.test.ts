import * as fc from 'fast-check';
import { parseDatabaseUrl } from '../../../src/platform/database/database-url.js';
import { buildPoolConfig } from '../../../src/platform/database/server-selection.js';

const parseUrl = (url: string, env = {}) => parseDatabaseUrl(url, env);

test.each([
  [
    'RDS',
    'postgresql://postgres:pw@db.abc.rds.example.com:5432/postgres?sslmode=verify-full&sslrootcert=./global-bundle.pem',
    { host: ['db.abc.rds.example.com'], port: [5432], sslrootcert: './global-bundle.pem' },
  ],
  [
    "Supabase's pooler",
    'postgresql://postgres.ref:pw@pooler.example.com:6543/postgres?pgbouncer=true&connection_limit=1',
    { user: 'postgres.ref', port: [6543], pgbouncer: 'true', connection_limit: 1 },
  ],
  [
    'Supabase on Vercel',
    'postgres://postgres.ref:pw@pooler.example.com:6543/postgres?sslmode=require&supa=base-pooler.x',
    { sslmode: 'require' },
  ],
  [
    'Neon',
    'postgresql://owner:pw@ep-1.example.com/neondb?sslmode=require&channel_binding=require&options=endpoint%3Dep-1',
    { port: [5432], dbname: 'neondb', channel_binding: 'require', options: 'endpoint=ep-1' },
  ],
  [
    'Azure',
    'postgres://admin@server:pw@server.example.com:5432/postgres?sslmode=require',
    { user: 'admin@server', password: 'pw', host: ['server.example.com'] },
  ],
  [
    'Cloud SQL',
    'postgresql://app:pw@/registry?host=/cloudsql/project:region:instance',
    { host: ['/cloudsql/project:region:instance'], dbname: 'registry' },
  ],
  [
    'several hosts',
    'postgresql://a.example.com:5433,[::1],b.example.com/db?target_session_attrs=read-write',
    { host: ['a.example.com', '::1', 'b.example.com'], port: [5433, 5432, 5432] },
  ],
  ['hosts in the query', 'postgresql:///db?host=a,b&port=1', { host: ['a', 'b'], port: [1, 1] }],
  ['an encoded socket', 'postgresql://%2Frun%2Fpostgresql/db', { host: ['/run/postgresql'] }],
  ['a password with a lone "%"', 'postgresql://a:50%:x@h/db', { password: '50%:x' }],
])('parses the URL for %s', (_, url, expected) => {
  expect(parseUrl(url)).toMatchObject(expected);
});

test.each([
  ['?sslmod=require', 'the parameter sslmod is not supported'],
  ['?constructor=1', 'the parameter constructor is not supported'],
  ['?sslmode=yes', 'sslmode must be one of disable, allow,'],
  ['?connection_limit=0', 'connection_limit must be an integer from 1 to 1000'],
  ['?connect_timeout=30s', 'connect_timeout must be an integer'],
  ['?target_session_attrs=standby', 'target_session_attrs must be one of'],
  [`?schema=${'s'.repeat(64)}`, 'schema must have at most 63 bytes'],
  ['?port=1,2', '1 host(s) but 2 ports'],
])('rejects %s by name', (query, message) => {
  expect(() => parseUrl(`postgresql://host/db${query}`)).toThrow(message);
});

test.each(['hush#1', 'hush/hush', '12/hush', '12?hush', 'hush?x=1'])(
  'the unencoded password %s is rejected without being quoted',
  (password) => {
    expect(() => parseUrl(`postgresql://user:${password}@host/db`)).toThrow(
      /^it is not a valid URL\. Percent-encode [^h]+the password\.$/,
    );
  },
);

test('any percent-encoded user and password are preserved', async () => {
  const text = fc.string({ unit: 'binary', minLength: 1 });
  await fc.assert(
    fc.property(text, text, (user, password) => {
      const userInfo = [user, password].map(encodeURIComponent).join(':');
      expect(parseUrl(`postgresql://${userInfo}@a,b/db`)).toMatchObject({ user, password });
    }),
  );
});

test.each([
  ['', 'require'],
  ['?sslmode=disable', 'disable'],
  ['?ssl=true', undefined],
])('with PGSSLMODE=require, the query "%s" gives the sslmode %s', (query, expectedMode) => {
  expect(parseUrl(`postgresql://h/db${query}`, { PGSSLMODE: 'require' }).sslmode).toBe(
    expectedMode,
  );
});

test.each([
  ['', { max: 10, connectionTimeoutMillis: 3000 }],
  ['connection_limit=2&connect_timeout=30', { max: 2, connectionTimeoutMillis: 30_000 }],
  ['pool_timeout=15', { max: 10, connectionTimeoutMillis: 15_000 }],
  ['pool_timeout=0', { max: 10, connectionTimeoutMillis: 0 }],
])('the query "%s" configures the pool as %j', (query, expected) => {
  expect(buildPoolConfig(parseUrl(`postgresql://h/db?${query}`))).toEqual(expected);
});
