import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useRollcall } from '../../support/fixtures.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall({ ROLLCALL_ANONYMOUS_READS: 'public' });
let watcher: Watcher;

beforeEach(() => {
  watcher = new Watcher();
});
afterEach(() => watcher.close());

test('a resume after the loss of a scope removes a restricted agent that was deleted', async () => {
  const { admin } = rollcall;
  const reader = await rollcall.createClient('demoted', ['agents:read', 'payments']);
  await admin.register({ card: buildCard('till'), visibility: 'restricted', scopes: ['payments'] });
  await watcher.connect(reader);
  assertSuccess(await admin.patch('/clients/demoted', { scopes: ['agents:read'] }));
  await waitUntil(() => expect(watcher.isOpen).toBe(false));
  assertSuccess(await admin.delete('/agents/till?force=true'));

  await watcher.connect(reader);
  expect(watcher.summary).toEqual(['snapshot 1', 'reset view_changed', 'snapshot 0']);
});

test.each(['owner', 'admin', 'anonymous'] as const)(
  'a resume as another caller (%s) starts with a reset',
  async (kind) => {
    const reader = await rollcall.createClient(`before-${kind}`);
    const next = kind === 'owner' ? await rollcall.createClient('another-owner') : rollcall[kind];
    (await watcher.connect(reader, 'capability=none')).close();
    await watcher.connect(next, 'capability=none');
    expect(watcher.summary).toEqual(['snapshot 0', 'reset view_changed', 'snapshot 0']);
  },
);

test('a resume with another filter starts with a reset', async () => {
  await rollcall.admin.register({ card: buildCard('reviewer', { skills: ['review'] }) });
  (await watcher.connect(rollcall.admin, 'capability=review')).close();
  await watcher.connect(rollcall.admin, 'capability=none');
  expect(watcher.summary).toEqual(['snapshot 1', 'reset view_changed', 'snapshot 0']);
});

test('a resume with the same permissions and filter, in another order, has no reset', async () => {
  const first = await rollcall.createClient('first', ['agents:read', 'payments'], 'team');
  const second = await rollcall.createClient('second', ['payments', 'agents:read'], 'team');
  (await watcher.connect(first, 'capability=none&status=healthy')).close();
  await watcher.connect(second, 'status=healthy&capability=none');
  expect(watcher.summary).toEqual(['snapshot 0']);
});
