import { Api, assertSuccess } from './api.js';
import { createMigratedDatabase, type TestDatabase } from './databases.js';
import { sleep } from './wait.js';
import { findFreePort } from './ports.js';
import type { Child, Variables } from './processes.js';
import { ServerProcess } from './server-process.js';

export const ADMIN_SECRET = 'the-admin-secret-of-a-test-server-only';
const BOOT_TIMEOUT_MS = 50_000;

/** The built server, in a child process on loopback. */
export class Rollcall {
  child!: Child;
  anonymous!: Api;
  admin!: Api;
  env: Variables = {};
  private server!: ServerProcess;
  private ownDatabase?: TestDatabase;

  /** Creates a database, unless `env` has `DATABASE_URL` or `ROLLCALL_DATA_DIR`. */
  static start(env: Variables = {}): Promise<Rollcall> {
    return new Rollcall().start(env);
  }

  get url(): string {
    return `http://127.0.0.1:${this.env.ROLLCALL_HTTP_PORT}`;
  }

  get dnsPort(): number {
    return Number(this.env.ROLLCALL_DNS_PORT);
  }

  async start(env: Variables = {}): Promise<this> {
    if (!env.DATABASE_URL && !env.ROLLCALL_DATA_DIR)
      this.ownDatabase = await createMigratedDatabase();
    this.env = {
      ROLLCALL_HTTP_PORT: String(await findFreePort()),
      ROLLCALL_DNS_PORT: String(await findFreePort()),
      ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
      // Restricts outbound requests to loopback, for any URL that a test registers.
      ROLLCALL_EGRESS_ALLOW: '127.0.0.0/8,::1',
      ...this.ownDatabase?.env,
      ...env,
    };
    await this.boot();
    return this;
  }

  /** Starts or restarts the process with the ports and database in `env`. */
  async boot(timeoutMs = BOOT_TIMEOUT_MS): Promise<void> {
    this.server = new ServerProcess(this.env);
    this.child = this.server.child;
    this.anonymous = new Api(this.url);
    const deadline = Date.now() + timeoutMs;
    while ((await this.anonymous.get('/readyz').catch(() => undefined))?.status !== 200) {
      if (!this.child.isRunning || Date.now() > deadline) {
        const cause = this.child.isRunning ? `timeout of ${timeoutMs} ms` : 'exited';
        await this.child.kill();
        throw new Error(`Rollcall did not start (${cause}): ${this.child.stderr}`);
      }
      await sleep(50);
    }
    const secret = this.env.ROLLCALL_ADMIN_SECRET;
    if (secret) this.admin = await this.anonymous.login('admin', secret);
  }

  /** Stops the server as SIGTERM does, keeps its database, and returns its exit code. */
  shutDown(): Promise<number | null> {
    return this.server.shutDown();
  }

  /** Shuts down, and boots with `env` added to the environment. */
  async restart(env: Variables = {}): Promise<void> {
    await this.shutDown();
    Object.assign(this.env, env);
    await this.boot();
  }

  /** Creates a client and logs in as it. */
  async createClient(
    id: string,
    scopes = ['agents:read', 'agents:write'],
    owner?: string,
  ): Promise<Api> {
    const { secret } = assertSuccess(await this.admin.post('/clients', { id, scopes, owner })) as {
      secret: string;
    };
    return this.anonymous.login(id, secret);
  }

  async stop(): Promise<void> {
    await this.server.stop();
    await this.ownDatabase?.remove();
  }
}
