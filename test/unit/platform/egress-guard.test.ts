import { runInThisContext } from 'node:vm';
import { Settings } from '../../../src/platform/config/settings.js';
import { EgressGuard } from '../../../src/platform/outbound/egress-guard.js';
import { HostResolver } from '../../../src/platform/outbound/host-resolver.js';
import { sleep } from '../../support/wait.js';

const resolveHostSpy = jest
  .spyOn(HostResolver.prototype, 'resolveHost')
  .mockResolvedValue([{ address: '10.0.0.1', family: 4 }]);
beforeEach(() => resolveHostSpy.mockClear());

const checkHost = (allowList: string, host: string) =>
  new EgressGuard(new Settings({ ROLLCALL_EGRESS_ALLOW: allowList })).check(
    new URL(`http://${host}`),
  );

test.each([
  ['none', 'agent.example.com'],
  ['NONE', 'none'],
  ['none', 'localhost'],
  ['none', '127.0.0.1'],
  ['*.corp.example', 'agent.example.com'],
])('"%s" rejects %s without a DNS lookup', async (allowList, host) => {
  await expect(checkHost(allowList, host)).rejects.toMatchObject({
    failure: 'egress_forbidden',
    message: expect.stringContaining('ROLLCALL_EGRESS_ALLOW'),
  });
  expect(resolveHostSpy).not.toHaveBeenCalled();
});

test.each(['10.0.0.0/8', '*.example.com'])(
  '"%s" resolves a host whose addresses it might allow',
  async (allowList) => {
    await checkHost(allowList, 'agent.example.com');
    expect(resolveHostSpy).toHaveBeenCalledTimes(1);
  },
);

test.each([
  [undefined, 5000],
  [0, 5000],
  [30, 30_000],
  [3600, 60_000],
])('an address with the TTL %s is cached for %d ms', async (ttl, cachedMs) => {
  resolveHostSpy.mockResolvedValueOnce([{ address: '10.0.0.1', family: 4, ttl }]);
  const guard = new EgressGuard(new Settings({ ROLLCALL_EGRESS_ALLOW: '10.0.0.0/8' }));
  // lru-cache is loaded outside Jest's sandbox, and caches the time for 1 ms.
  const nowSpy = jest.spyOn(runInThisContext('performance') as typeof performance, 'now');
  const lookupCounts: number[] = [];
  for (const elapsedMs of [0, cachedMs - 1, cachedMs + 1]) {
    nowSpy.mockReturnValue(1000 + elapsedMs);
    await sleep(2);
    await guard.check(new URL('http://agent.example.com'));
    lookupCounts.push(resolveHostSpy.mock.calls.length);
  }
  nowSpy.mockRestore();
  expect(lookupCounts).toEqual([1, 1, 2]);
});
