import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { useMocks, useRollcall } from '../support/fixtures.js';
import { startSrvHaproxy } from '../support/haproxy.js';
import { waitUntil } from '../support/wait.js';

/** Over one cycle of HAProxy's round robin, for each case below. */
const REQUEST_COUNT = 600;

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
const startMock = useMocks();

async function deployVersion(id: string, version: string, instanceCount: number): Promise<void> {
  for (let index = 0; index < instanceCount; index++) {
    const { url } = await startMock(() => version);
    await rollcall.admin.register({ id, card: buildCard(id, { url, version, skills: [id] }) });
  }
}

async function measureCanaryPercent(url: string): Promise<number> {
  let canaryCount = 0;
  for (let index = 0; index < REQUEST_COUNT; index++)
    if ((await (await fetch(url)).json()) === '2.0.0') canaryCount++;
  return (100 * canaryCount) / REQUEST_COUNT;
}

test.each([
  [3, 1],
  [50, 1],
  [1, 50],
])(
  'with %d stable and %d canary instances, HAProxy sends the canary a tenth, and none while it is drained',
  async (stableCount, canaryCount) => {
    const id = `split-${stableCount}-${canaryCount}`;
    await deployVersion(id, '1.0.0', stableCount);
    await deployVersion(id, '2.0.0', canaryCount);
    assertSuccess(await rollcall.admin.patch(`/agents/${id}`, { trafficSplit: { '2.0.0': 10 } }));
    const proxy = await startSrvHaproxy(rollcall.dnsPort, id);
    try {
      await proxy.waitForServers(stableCount + canaryCount);
      // Retried, because a sample can overlap HAProxy's update of its servers.
      await waitUntil(async () =>
        expect(Math.abs((await measureCanaryPercent(proxy.url)) - 10)).toBeLessThan(1),
      );

      assertSuccess(
        await rollcall.admin.patch(`/agents/${id}/instances?version=2.0.0`, { draining: true }),
      );
      await proxy.waitForServers(stableCount);
      expect(await measureCanaryPercent(proxy.url)).toBe(0);
    } finally {
      await proxy.stop();
    }
  },
);
