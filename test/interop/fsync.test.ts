import { buildCard } from '../support/cards.js';
import { createEmbeddedDatabase } from '../support/databases.js';
import { waitUntil } from '../support/wait.js';
import { Child } from '../support/processes.js';
import { Rollcall } from '../support/rollcall.js';

test('the embedded database syncs its log to disk for each write that it acknowledges', async () => {
  const database = await createEmbeddedDatabase();
  const rollcall = await Rollcall.start(database.env);
  const strace = new Child('strace', [
    '-f',
    '-y',
    '-e',
    'trace=fsync',
    '-p',
    String(rollcall.child.process.pid),
  ]);
  try {
    await waitUntil(() => expect(strace.stderr).toContain('attached'));
    const WRITE_COUNT = 30;
    for (let n = 0; n < WRITE_COUNT; n++)
      await rollcall.admin.register({ card: buildCard(`agent-${n}`) });
    await strace.kill('SIGINT');
    expect(strace.stderr.match(/fsync\(\d+<[^>]*pg_wal/g)?.length).toBeGreaterThanOrEqual(
      WRITE_COUNT,
    );
  } finally {
    await strace.kill();
    await rollcall.stop();
    await database.remove();
  }
});
