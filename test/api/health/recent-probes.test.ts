import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';

const PATH = '/probes?agent=open&agent=closed&agent=absent';
const rollcall = useRollcall();
let reader: Api;

beforeAll(async () => {
  const probe = { http: `${rollcall.url}/healthz` };
  await rollcall.admin.register({ card: buildCard('open'), probe });
  await rollcall.admin.register({ card: buildCard('closed'), probe, visibility: 'restricted' });
  reader = await rollcall.createClient('reader');
});

/** Returns the reader's view, once both agents have been probed. */
async function listRecentProbes() {
  await waitUntil(async () => expect((await rollcall.admin.get(PATH)).body.agents).toHaveLength(2));
  return assertSuccess(await reader.get(PATH)).agents;
}

test('recent probes omit an agent that the caller may not see', async () => {
  expect(await listRecentProbes()).toMatchObject([{ id: 'open', lastProbe: { passed: true } }]);
});

test('recent probes omit the message for a reader other than the owner', async () => {
  const [{ lastProbe }] = await listRecentProbes();
  expect(lastProbe.message).toBeUndefined();
});
