import pLimit from 'p-limit';
import type { Database } from '../../../src/platform/database/database.js';
import type { Statement } from '../../../src/platform/database/sql.js';
import { LeasesRepository } from '../../../src/ingestion/leases/leases.repository.js';
import { waitUntil } from '../../support/wait.js';

test('renewals that arrive during a maintenance step run before a sweep that was requested earlier', async () => {
  // The embedded database's single connection, which runs queries in FIFO order.
  const connection = pLimit(1);
  const runExclusively = pLimit(1);
  const executed: unknown[] = [];
  const query = (statement: Statement, [ids]: string[][] = []) =>
    connection(() => {
      executed.push(...(ids ?? [statement.name]));
      return [];
    });
  const leases = new LeasesRepository({
    query,
    maintenance: { runExclusively },
  } as unknown as Database);
  const stepEnd = Promise.withResolvers<void>();
  const step = runExclusively(() => connection(() => stepEnd.promise));
  await waitUntil(() => expect(connection.activeCount).toBe(1));

  const sweep = leases.markExpired();
  const firstBatch = leases.renew('first');
  await waitUntil(() => expect(connection.pendingCount).toBeGreaterThan(0));
  const secondBatch = leases.renew('second');
  stepEnd.resolve();
  await Promise.all([step, sweep, firstBatch, secondBatch]);

  expect(executed.filter(Boolean)).toEqual(['first', 'second', 'mark-lapsed-leases']);
});
