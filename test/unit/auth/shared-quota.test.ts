import * as fc from 'fast-check';
import { SharedQuota, type QuotaUser } from '../../../src/auth/shared-quota.js';
import { Problem } from '../../../src/common/problem.js';

const LIMIT = { resource: 'watches', maxCount: 20 };
const ADMIN = { owner: 'admin', isAdmin: true };
const ANN = { owner: 'ann', isAdmin: false };
const BOB = { owner: 'bob', isAdmin: false };

function tryAcquire(quota: SharedQuota, user: QuotaUser): (() => void) | undefined {
  try {
    return quota.acquire(user);
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}

function acquireAll(quota: SharedQuota, user: QuotaUser): number {
  let slotCount = 0;
  while (tryAcquire(quota, user)) slotCount++;
  return slotCount;
}

test.each([
  ['an owner', ANN, 10],
  ['anonymous callers together', undefined, 10],
  ['an admin', ADMIN, 20],
])('%s can acquire at most its quota', (_, user, expectedCount) => {
  expect(acquireAll(new SharedQuota(LIMIT), user)).toBe(expectedCount);
});

test('the error names the owner and its maximum', () => {
  const quota = new SharedQuota(LIMIT);
  acquireAll(quota, ANN);
  expect(() => quota.acquire(ANN)).toThrow(
    'Owner "ann" has 10 watches; the maximum per owner is 10.',
  );
});

test('only admins get a slot once others have reached the limit', () => {
  const quota = new SharedQuota(LIMIT);
  expect([ANN, BOB, undefined, ADMIN].map((user) => acquireAll(quota, user))).toEqual([
    10, 10, 0, 2,
  ]);
});

test('a task that fails releases its slot', async () => {
  const quota = new SharedQuota(LIMIT);
  await expect(quota.runTask(ANN, () => Promise.reject(new Error('failed')))).rejects.toThrow(
    'failed',
  );
  expect(acquireAll(quota, ANN)).toBe(10);
});

test('the limits hold for any sequence of acquisitions and repeated releases', async () => {
  const step = fc.oneof(
    { arbitrary: fc.constantFrom<QuotaUser>(ANN, BOB, ADMIN, undefined), weight: 4 },
    { arbitrary: fc.nat(), weight: 1 },
  );
  await fc.assert(
    fc.property(fc.array(step, { minLength: 80, maxLength: 120 }), (steps) => {
      const quota = new SharedQuota(LIMIT);
      const slots: { user: QuotaUser; releaseSlot: () => void }[] = [];
      for (const user of steps) {
        if (typeof user === 'number') {
          const [slot] = slots.splice(user % (slots.length || 1), 1);
          slot?.releaseSlot();
          slot?.releaseSlot();
          continue;
        }
        const ownCount = slots.filter((slot) => slot.user === user).length;
        const hasCapacity = slots.length < LIMIT.maxCount;
        const isExpected =
          user === ADMIN ? hasCapacity || ownCount < 2 : hasCapacity && ownCount < 10;
        const releaseSlot = tryAcquire(quota, user);
        expect(releaseSlot !== undefined).toBe(isExpected);
        if (releaseSlot) slots.push({ user, releaseSlot });
      }
    }),
  );
});

test('an owner has a separate share in each namespace', () => {
  const quota = new SharedQuota(LIMIT);
  const users = ['dev', 'prod'].map((namespace) => ({ ...ANN, namespace }));
  expect(users.map((user) => acquireAll(quota, user))).toEqual([10, 10]);
});
