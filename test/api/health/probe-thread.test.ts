import { join } from 'node:path';
import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../../support/fixtures.js';
import { useTemporaryDirectory } from '../../support/temporary-directory.js';
import { waitUntil } from '../../support/wait.js';

const { directory, write } = useTemporaryDirectory();
const rollcall = useRollcall({
  NODE_OPTIONS: `--import=${join(__dirname, '../../support/probe-thread-crash.js')}`,
  TEST_CRASH_FILE: join(directory, 'crash'),
});
const startMock = useMocks();

test('a probe thread that crashes is restarted, and no probe fails', async () => {
  const { admin } = rollcall;
  const agent = await startMock(buildTaskNotFoundResponse);
  const card = buildCard('Steady', { url: agent.url });
  assertSuccess(await admin.post('/agents', { card, probeInterval: 3600 }));
  const getStatus = async () => (await admin.get('/agents/steady')).body.status;
  await waitUntil(async () => expect(await getStatus()).toBe('healthy'));

  write('crash', '');
  expect((await admin.post('/agents/steady/probe')).status).toBe(503);
  await waitUntil(() =>
    expect(rollcall.child.stdout).toMatch(/Injected crash.*The probe thread exited/),
  );
  await waitUntil(async () => assertSuccess(await admin.post('/agents/steady/probe')));

  const { instances } = (await admin.get('/agents/steady/health')).body;
  expect(instances[0].recent).toMatchObject([{ passed: true }, { passed: true }]);
  expect(await getStatus()).toBe('healthy');
});
