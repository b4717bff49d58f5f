import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findFreePort } from './ports.js';

const execFileAsync = promisify(execFile);
/** Postgres refuses to run as root. */
const RUN_AS_PREFIX = process.getuid?.() === 0 ? ['runuser', '-u', 'postgres', '--'] : [];

/** The releases that tests of connections run on, each with the directory of its programs. */
export function listPostgresReleases(): { release: string; binDirectory: string }[] {
  const binDirectory = process.env.TEST_POSTGRES_18_BIN;
  if (!binDirectory) throw new Error('TEST_POSTGRES_18_BIN is not set: see .ci/setup/postgres.sh');
  return [
    { release: 'the Postgres on PATH', binDirectory: '' },
    { release: 'Postgres 18', binDirectory },
  ];
}

/** A dedicated, durable Postgres on loopback, from the programs in `binDirectory` or on PATH. */
export class PostgresServer {
  private constructor(
    private readonly directory: string,
    readonly port: number,
    private readonly launcher: string[],
    private readonly binDirectory: string,
  ) {}

  /** `launcher` is a command prefix, such as `taskset`. */
  static async create(launcher: string[] = [], binDirectory = ''): Promise<PostgresServer> {
    const server = await PostgresServer.allocate(launcher, binDirectory);
    const options = ['-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
    await server.runTool('initdb', '-D', server.directory, ...options);
    await server.start();
    return server;
  }

  private static async allocate(launcher: string[], binDirectory: string): Promise<PostgresServer> {
    const directory = await mkdtemp(join(tmpdir(), 'rollcall-postgres-'));
    await transferToPostgres(directory);
    return new PostgresServer(directory, await findFreePort(), launcher, binDirectory);
  }

  get url(): string {
    return `postgresql://postgres@127.0.0.1:${this.port}/postgres`;
  }

  get pid(): number {
    return Number.parseInt(readFileSync(join(this.directory, 'postmaster.pid'), 'utf8'));
  }

  async start(): Promise<void> {
    const options = `-p ${this.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''`;
    await this.runTool(
      'pg_ctl',
      'start',
      '-w',
      '-D',
      this.directory,
      '-l',
      join(this.directory, 'log'),
      '-o',
      options,
    );
  }

  /** Starts a hot standby that streams from this server. */
  async createStandby(): Promise<PostgresServer> {
    const standby = await PostgresServer.allocate(this.launcher, this.binDirectory);
    const options = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
    await standby.runTool('pg_basebackup', '-d', this.url, '-D', standby.directory, ...options);
    await standby.start();
    return standby;
  }

  async promote(): Promise<void> {
    await this.runTool('pg_ctl', 'promote', '-w', '-D', this.directory);
  }

  /** Writes `files` into the data directory, by name, and restarts. */
  async reconfigure(files: Record<string, string>): Promise<void> {
    for (const [name, text] of Object.entries(files)) {
      await writeFile(join(this.directory, name), text, { mode: 0o600 });
      await transferToPostgres(join(this.directory, name));
    }
    await this.crash();
    await this.start();
  }

  /** Stops without a checkpoint, so the next start runs crash recovery. */
  async crash(): Promise<void> {
    await this.runTool('pg_ctl', 'stop', '-w', '-D', this.directory, '-m', 'immediate');
  }

  async remove(): Promise<void> {
    await this.crash().catch(() => undefined);
    await rm(this.directory, { recursive: true, force: true });
  }

  private async runTool(tool: string, ...toolArgs: string[]): Promise<void> {
    const command = [join(this.binDirectory, tool), ...toolArgs];
    const [program = '', ...args] = [...this.launcher, ...RUN_AS_PREFIX, ...command];
    await execFileAsync(program, args, { cwd: this.directory });
  }
}

async function transferToPostgres(path: string): Promise<void> {
  if (RUN_AS_PREFIX.length > 0) await execFileAsync('chown', ['postgres', path]);
}
