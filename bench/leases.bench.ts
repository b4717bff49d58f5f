import assert from 'node:assert/strict';
import { Pool } from 'undici';
import { buildCard } from '../test/support/cards.js';
import { runSql } from '../test/support/databases.js';
import { sleep } from '../test/support/wait.js';
import { registerFleet } from './support/fleet.js';
import { printResult } from './support/report.js';
import { measureCoreUtilization, withEnvironment } from './support/environment.js';

const LEASE_COUNT = 100_000;
const LEASES_PER_AGENT = 10;
const TTL_SECONDS = 30;
/** The renewal period of the client libraries. */
const RENEWAL_PERIOD_MS = (TTL_SECONDS * 1000) / 3;
const CONNECTION_COUNT = 512;

export function run(): Promise<void> {
  return withEnvironment(async (environment) => {
    const { admin, url } = environment.rollcall;
    const { leases } = await registerFleet(admin, LEASE_COUNT, (index) => ({
      card: buildCard(`agent-${Math.floor(index / LEASES_PER_AGENT)}`),
      endpoint: `https://host-${index}.example.com/`,
      probe: 'none',
      ttl: 3600,
    }));
    // Registration takes longer than `TTL_SECONDS`, so the ttl is set afterwards.
    await runSql(
      environment.postgres.url,
      `UPDATE leases SET ttl = ${TTL_SECONDS}, "renewedAt" = now()`,
    );
    await runSql(environment.postgres.url, 'VACUUM ANALYZE');

    const pool = new Pool(url, { connections: CONNECTION_COUNT });
    const headers = { authorization: `Bearer ${admin.token}` };
    const renewLease = async (id: string): Promise<void> => {
      const { statusCode, body } = await pool.request({
        method: 'PUT',
        path: `/leases/${id}`,
        headers,
      });
      await body.dump();
      assert.equal(statusCode, 200);
    };
    /** Spreads the renewals evenly over `RENEWAL_PERIOD_MS`, as independent agents would. */
    const renewAll = async (): Promise<void> => {
      const start = performance.now();
      const renewals: Promise<void>[] = [];
      while (renewals.length < LEASE_COUNT) {
        const dueCount = Math.floor(
          ((performance.now() - start) / RENEWAL_PERIOD_MS) * LEASE_COUNT,
        );
        for (const id of leases.slice(renewals.length, dueCount)) renewals.push(renewLease(id));
        await sleep(1);
      }
      await Promise.all(renewals);
    };

    await renewAll();
    const start = performance.now();
    const cores = await measureCoreUtilization(() => renewAll().then(renewAll));
    printResult(
      `${LEASE_COUNT} leases with a ttl of ${TTL_SECONDS} s: renewals`,
      (2 * LEASE_COUNT) / ((performance.now() - start) / 1000),
      'per second',
    );
    printResult('  CPU, with Postgres', cores, 'cores');
    await pool.close();
  });
}
