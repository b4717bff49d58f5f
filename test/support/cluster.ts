import { runSql } from './databases.js';
import { waitUntil } from './wait.js';
import { PostgresServer } from './postgres-server.js';
import { Rollcall } from './rollcall.js';
import { TcpProxy } from './tcp-proxy.js';

/** Replicas on a dedicated Postgres, each connected through its own `TcpProxy`. */
export class Cluster {
  postgres!: PostgresServer;
  readonly proxies: TcpProxy[] = [];
  readonly replicas: Rollcall[] = [];

  async start(replicaCount: number, env: Record<string, string> = {}): Promise<this> {
    this.postgres = await PostgresServer.create();
    while (this.proxies.length < replicaCount)
      this.proxies.push(await TcpProxy.start(this.postgres.port));
    // Concurrently, so that the replicas race to migrate and to create the signing key.
    const boots = this.proxies.map(({ port }) => {
      const replica = new Rollcall();
      this.replicas.push(replica);
      return replica.start({
        DATABASE_URL: `postgresql://postgres@127.0.0.1:${port}/postgres`,
        ROLLCALL_PUBLIC_URL: 'https://registry.example.com',
        ROLLCALL_RATE_LIMIT: '0',
        ...env,
      });
    });
    await Promise.all(boots);
    await this.waitUntilSettled();
    return this;
  }

  /** Waits until each running replica has `staleSeconds` 0 and lists exactly the running replicas. */
  async waitUntilSettled(): Promise<void> {
    const running = this.replicas.filter(({ child }) => child.isRunning);
    await waitUntil(async () => {
      for (const { admin } of running) {
        const { replicas, staleSeconds } = (await admin.get('/status')).body as {
          replicas: unknown[];
          staleSeconds: number;
        };
        if (replicas.length !== running.length || staleSeconds > 0)
          throw new Error(
            `A replica lists ${replicas.length} of ${running.length} replicas, with staleSeconds ${staleSeconds}`,
          );
      }
    });
  }

  sql<Row extends object>(text: string): Promise<Row[]> {
    return runSql<Row>(this.postgres.url, text);
  }

  async stop(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.stop()));
    for (const proxy of this.proxies) proxy.close();
    await this.postgres.remove();
  }
}
