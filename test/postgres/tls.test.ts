import { Connection } from '../../src/platform/database/connection.js';
import { parseDatabaseUrl } from '../../src/platform/database/database-url.js';
import { selectServer } from '../../src/platform/database/server-selection.js';
import { buildCard } from '../support/cards.js';
import { createCertificateAuthority } from '../support/certificates.js';
import { runSql } from '../support/databases.js';
import { listPostgresReleases, PostgresServer } from '../support/postgres-server.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

/** Each role is named for what pg_hba.conf accepts from it. */
const HBA_RULES = `
  host all postgres all trust
  hostssl all tls_only all trust
  hostnossl all plain_only all trust
  hostssl all scram all scram-sha-256
  hostssl all cleartext all password
  hostssl all certificate all cert`;
const CREATE_ROLES = ['tls_only', 'plain_only', 'scram', 'cleartext', 'certificate']
  .map((role) => `CREATE ROLE ${role} LOGIN SUPERUSER PASSWORD 'secret'`)
  .join(';');

const { directory, write } = useTemporaryDirectory();

describe.each(listPostgresReleases())('$release', ({ binDirectory }) => {
  let postgres: PostgresServer;
  beforeAll(async () => (postgres = await PostgresServer.create([], binDirectory)));
  afterAll(() => postgres.remove());

  /** `target` is `role@host`. In `query`, `./` is the directory of the certificates. */
  function buildUrl(target: string, query: string): string {
    const authority = `${target.replace('@', ':secret@')}:${postgres.port}`;
    return `postgresql://${authority}/postgres?${query.replaceAll('./', `${directory}/`)}`;
  }

  async function getTransport(target: string, query: string): Promise<string> {
    const server = await selectServer(parseDatabaseUrl(buildUrl(target, query), {}));
    const connection = new Connection(server);
    await connection.connect();
    const { rows } = await connection
      .query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()')
      .finally(() => connection.end());
    return rows[0].ssl ? 'TLS' : 'plain text';
  }

  describe('without TLS', () => {
    test.each(['', 'sslmode=prefer', 'sslmode=allow'])('"%s" uses plain text', async (query) => {
      expect(await getTransport('postgres@127.0.0.1', query)).toBe('plain text');
    });

    test.each(['sslmode=require', 'ssl=true', 'sslrootcert=system'])('%s fails', async (query) => {
      await expect(getTransport('postgres@127.0.0.1', query)).rejects.toThrow('not support SSL');
    });
  });

  describe('with a certificate for localhost from a private CA', () => {
    beforeAll(async () => {
      const authority = await createCertificateAuthority('Database CA');
      const server = await authority.issue('CN=database', [{ type: 'dns', value: 'localhost' }]);
      const client = await authority.issue('CN=certificate');
      write('ca.pem', authority.ca);
      write('other.pem', (await createCertificateAuthority('Other CA')).ca);
      write('client.pem', client.cert);
      write('client.key', client.key);
      await runSql(postgres.url, CREATE_ROLES);
      await postgres.reconfigure({
        'server.crt': server.cert,
        'server.key': server.key,
        'ca.crt': authority.ca,
        'postgresql.auto.conf': "ssl = on\nssl_ca_file = 'ca.crt'",
        'pg_hba.conf': HBA_RULES,
      });
    });

    test.each([
      ['postgres@127.0.0.1', '', 'TLS'],
      ['postgres@127.0.0.1', 'sslmode=disable', 'plain text'],
      ['postgres@127.0.0.1', 'sslmode=allow', 'plain text'],
      ['tls_only@127.0.0.1', 'sslmode=allow', 'TLS'],
      ['postgres@127.0.0.1', 'sslmode=prefer', 'TLS'],
      ['plain_only@127.0.0.1', 'sslmode=prefer', 'plain text'],
      ['postgres@127.0.0.1', 'sslmode=require', 'TLS'],
      ['postgres@127.0.0.1', 'sslmode=no-verify', 'TLS'],
      ['postgres@127.0.0.1', 'sslmode=require&sslrootcert=./ca.pem', 'TLS'],
      ['postgres@127.0.0.1', 'sslmode=verify-ca&sslrootcert=./ca.pem', 'TLS'],
      ['postgres@localhost', 'sslmode=verify-full&sslrootcert=./ca.pem', 'TLS'],
      ['scram@127.0.0.1', 'sslmode=require&channel_binding=require', 'TLS'],
      ['certificate@127.0.0.1', 'sslmode=require&sslcert=./client.pem&sslkey=./client.key', 'TLS'],
    ])('%s with "%s" uses %s', async (target, query, expectedTransport) => {
      expect(await getTransport(target, query)).toBe(expectedTransport);
    });

    test.each([
      ['postgres@localhost', 'sslmode=verify-full', /not trusted.*Set sslrootcert/],
      ['postgres@localhost', 'sslmode=verify-ca', /not trusted/],
      ['postgres@localhost', 'sslrootcert=system', /not trusted/],
      ['postgres@localhost', 'sslrootcert=./other.pem', /not trusted/],
      ['postgres@localhost', 'sslmode=require&sslrootcert=./other.pem', /not trusted/],
      ['postgres@localhost', 'sslrootcert=./absent.pem', /file of sslrootcert cannot be read/],
      ['postgres@127.0.0.1', 'sslmode=verify-full&sslrootcert=./ca.pem', /does not match/],
      ['plain_only@127.0.0.1', 'sslmode=require', /no pg_hba.conf entry/],
      ['postgres@127.0.0.1', 'sslmode=require&channel_binding=require', /channel_binding is/],
      ['cleartext@127.0.0.1', 'sslmode=require&channel_binding=require', /channel_binding is/],
    ])('%s with "%s" fails with %s', async (target, query, message) => {
      await expect(getTransport(target, query)).rejects.toThrow(message);
    });

    test("a server runs with sslrootcert=system if the CA is among the process's", async () => {
      const rollcall = await Rollcall.start({
        DATABASE_URL: buildUrl('scram@localhost', 'sslrootcert=system&channel_binding=require'),
        NODE_EXTRA_CA_CERTS: `${directory}/ca.pem`,
      });
      try {
        await rollcall.admin.register({ card: buildCard('encrypted') });
        expect(await rollcall.admin.listAgentIds()).toEqual(['encrypted']);
      } finally {
        await rollcall.stop();
      }
    });
  });
});
