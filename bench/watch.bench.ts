import { buildCard } from '../test/support/cards.js';
import { sleep } from '../test/support/wait.js';
import { Rollcall } from '../test/support/rollcall.js';
import { Watcher } from '../test/support/watcher.js';
import { registerFleet } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { getPid, pinToCore, SERVER_CORE, withEnvironment } from './support/environment.js';

const AGENT_COUNT = 10_000;
const CHANGE_COUNT = 30;

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall, postgres }) => {
    await registerFleet(rollcall.admin, AGENT_COUNT);
    const secondReplica = await Rollcall.start({
      DATABASE_URL: postgres.url,
      ROLLCALL_RATE_LIMIT: '0',
    });
    try {
      pinToCore(getPid(secondReplica), SERVER_CORE);
      for (const watcherCount of [1, 1000]) {
        const watchers = await Promise.all(
          Array.from({ length: watcherCount }, () =>
            new Watcher().connect(secondReplica.admin, 'capability=watched'),
          ),
        );
        const durationsMs: number[] = [];
        while (durationsMs.length < CHANGE_COUNT) {
          await sleep(100);
          const deliveries = watchers.map(
            (watcher) =>
              new Promise<void>(
                (resolve) => (watcher.onEvent = ({ event }) => event === 'put' && resolve()),
              ),
          );
          const start = performance.now();
          await Promise.all([
            rollcall.admin.register({
              card: buildCard(`new-${watcherCount}-${durationsMs.length}`, { skills: ['watched'] }),
            }),
            ...deliveries,
          ]);
          durationsMs.push(performance.now() - start);
        }
        printResult(
          `From sending a write to ${watcherCount} watcher(s) on another replica: median`,
          getMedian(durationsMs),
          'ms',
        );
        printResult('  maximum', Math.max(...durationsMs), 'ms');
        for (const watcher of watchers) watcher.close();
      }
    } finally {
      await secondReplica.stop();
    }
  });
}
