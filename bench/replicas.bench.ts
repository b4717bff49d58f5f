// Throughput with one and two replicas. On two cores, each replica shares a core with a load
// generator. Needs wrk on PATH.
import assert from 'node:assert/strict';
import { Rollcall } from '../test/support/rollcall.js';
import { registerFleet, waitForSearchIndex } from './support/fleet.js';
import { printResult } from './support/report.js';
import {
  LOAD_CORE,
  getPid,
  pinToCore,
  SERVER_CORE,
  withEnvironment,
} from './support/environment.js';
import { buildVariedRegistration, generateWord } from './support/varied-fleet.js';
import { runWrk } from './support/wrk.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
const QUERY_INDEXES = Array.from({ length: 1000 }, (_, n) => n);
const LOADS = {
  Lookups: QUERY_INDEXES.map((n) => `/agents?capability=${generateWord(n)}&limit=10`),
  Searches: QUERY_INDEXES.map(
    (n) => `/agents?q=${generateWord(n)}+${generateWord(7 * n)}&limit=10`,
  ),
};

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall: first, postgres }) => {
    await registerFleet(first.admin, AGENT_COUNT, buildVariedRegistration);
    const second = await Rollcall.start({ DATABASE_URL: postgres.url, ROLLCALL_RATE_LIMIT: '0' });
    try {
      pinToCore(getPid(second), LOAD_CORE);
      await Promise.all([first, second].map(({ admin }) => waitForSearchIndex(admin)));
      for (const [name, paths] of Object.entries(LOADS)) {
        const measureRate = async (
          { url, admin: { token } }: Rollcall,
          core: string,
        ): Promise<number> =>
          (
            await runWrk(
              url,
              paths.map((path) => ({ path, token })),
              { core },
            )
          ).perSecond;
        const query = paths[1]?.split('?')[1];
        const ids = await first.admin.listAgentIds(query);
        assert.equal(ids.length, 10);
        assert.deepEqual(await second.admin.listAgentIds(query), ids);

        const singleRate = await measureRate(first, LOAD_CORE);
        const [firstRate, secondRate] = await Promise.all([
          measureRate(first, SERVER_CORE),
          measureRate(second, LOAD_CORE),
        ]);
        printResult(`${name}, one replica`, singleRate, 'per second');
        printResult(
          '  two, each sharing a core with its load',
          firstRate + secondRate,
          'per second',
        );
        printResult('  relative to one', (firstRate + secondRate) / singleRate, 'x');
      }
    } finally {
      await second.stop();
    }
  });
}
