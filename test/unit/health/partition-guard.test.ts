import { MAX_GUARD_DURATION_MS, PartitionGuard } from '../../../src/health/partition-guard.js';

describe('the partition guard', () => {
  const hasMinHealthyInstances = () => true;

  test('does not suppress a failure if another instance has responded since it began', () => {
    const guard = new PartitionGuard();
    guard.recordResponse(150);
    expect(guard.shouldSuppressFailure(100, hasMinHealthyInstances, 200)).toBe(false);
  });

  test('does not apply to a small fleet', () => {
    expect(new PartitionGuard().shouldSuppressFailure(100, () => false, 200)).toBe(false);
  });

  test('suppresses failures until a response arrives', () => {
    const guard = new PartitionGuard();
    expect([
      guard.shouldSuppressFailure(100, hasMinHealthyInstances, 200),
      guard.isActive(300),
    ]).toEqual([true, true]);
    guard.recordResponse(400);
    expect([
      guard.shouldSuppressFailure(100, hasMinHealthyInstances, 500),
      guard.isActive(500),
    ]).toEqual([false, false]);
  });

  test('deactivates after MAX_GUARD_DURATION_MS, and stays inactive', () => {
    const guard = new PartitionGuard();
    const isSuppressedAt = (now: number) =>
      guard.shouldSuppressFailure(0, hasMinHealthyInstances, now);
    expect([
      isSuppressedAt(0),
      isSuppressedAt(MAX_GUARD_DURATION_MS - 1),
      isSuppressedAt(MAX_GUARD_DURATION_MS),
      isSuppressedAt(5 * MAX_GUARD_DURATION_MS),
    ]).toEqual([true, true, false, false]);
  });
});
