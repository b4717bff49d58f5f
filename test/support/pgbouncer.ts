import { join } from 'node:path';
import pg from 'pg';
import { Daemon } from './daemon.js';
import { findFreePort } from './ports.js';

/** PgBouncer refuses to run as root. */
const USER_OPTIONS = process.getuid?.() === 0 ? ['--user', 'postgres'] : [];

/** Starts PgBouncer in transaction mode, and returns `databaseUrl` with PgBouncer's port. */
export async function startPgBouncer(
  databaseUrl: string,
): Promise<{ url: string; daemon: Daemon }> {
  const url = new URL(databaseUrl);
  const target = `host=${url.hostname} port=${url.port} user=${url.username}`;
  url.port = String(await findFreePort());
  const daemon = await Daemon.start({
    files: () => ({
      'pgbouncer.ini': [
        '[databases]',
        `* = ${target}`,
        '[pgbouncer]',
        'pool_mode = transaction',
        'auth_type = any',
        'listen_addr = 127.0.0.1',
        `listen_port = ${url.port}`,
        'unix_socket_dir =',
      ].join('\n'),
    }),
    command: (directory) => ['pgbouncer', ...USER_OPTIONS, join(directory, 'pgbouncer.ini')],
    check: () => queryUnconfigured(url.href, 'SELECT'),
  });
  return { url: url.href, daemon };
}

/** Unlike `runSql`, sets nothing, which through a pooler would remain in a shared session. */
export async function queryUnconfigured(url: string, text: string): Promise<unknown[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}
