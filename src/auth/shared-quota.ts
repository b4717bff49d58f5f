import { addToCounter } from '../common/counters.js';
import { Problem, type ProblemCode } from '../common/problem.js';
import { quote } from '../common/text.js';
import { DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';

/** The fraction of a limit that admins may use in addition, when others have reached it. */
const ADMIN_RESERVE_RATIO = 0.1;
const RETRY_AFTER_SECONDS = 2;

/** Undefined for an anonymous caller. All anonymous callers count as one owner. */
export type QuotaUser =
  { readonly owner: string; readonly isAdmin: boolean; readonly namespace?: string } | undefined;

export interface QuotaLimit {
  /** A plural noun for error messages, such as "watches". */
  resource: string;
  maxCount: number;
}

export interface QuotaUsage {
  totalCount: number;
  ownerCount: number;
}

type QuotaCodes = Record<'owner' | 'total', ProblemCode>;

/** The part of the global limit `max` that one owner may use. */
export function getShare(max: number): number {
  return Math.ceil(max / 2);
}

/** Owners with the same name in different namespaces have separate shares. */
export function getOwnerKey(owner: string, namespace = DEFAULT_NAMESPACE): string {
  return namespace === DEFAULT_NAMESPACE ? owner : `${owner} in namespace ${namespace}`;
}

/** Throws if a non-admin `owner` has half of `maxCount`, or if all callers together have all of it. */
export function assertQuota(
  { resource, maxCount }: QuotaLimit,
  owner: string | undefined,
  { totalCount, ownerCount }: QuotaUsage,
  codes: QuotaCodes = { owner: 'rate_limited', total: 'overloaded' },
): void {
  const options = { retryAfterSeconds: RETRY_AFTER_SECONDS };
  const maxOwnerCount = getShare(maxCount);
  if (ownerCount >= maxOwnerCount) {
    const subject = owner === undefined ? 'Anonymous callers have' : `Owner ${quote(owner)} has`;
    const detail = `${subject} ${ownerCount} ${resource}; the maximum per owner is ${maxOwnerCount}.`;
    throw new Problem(codes.owner, detail, options);
  }
  if (totalCount >= maxCount) {
    const detail = `There are ${totalCount} ${resource}; the maximum is ${maxCount}.`;
    throw new Problem(codes.total, detail, options);
  }
}

/** Counts the concurrent uses of a resource that all callers of a replica share. */
export class SharedQuota {
  private readonly countByOwner = new Map<string | undefined, number>();
  private adminCount = 0;
  private totalCount = 0;

  constructor(private readonly limit: QuotaLimit) {}

  /** Acquires a slot or throws. Returns an idempotent function that releases the slot. */
  acquire(user: QuotaUser): () => void {
    this.assertCapacity(user);
    this.addToCounts(user, 1);
    let isReleased = false;
    return () => {
      if (!isReleased) this.addToCounts(user, -1);
      isReleased = true;
    };
  }

  /** Holds a slot until `task` settles. */
  async runTask<Result>(user: QuotaUser, task: () => Promise<Result>): Promise<Result> {
    const releaseSlot = this.acquire(user);
    try {
      return await task();
    } finally {
      releaseSlot();
    }
  }

  /** Excludes the slots of admins. */
  getOwnerCount(user: QuotaUser): number {
    return this.countByOwner.get(user && getOwnerKey(user.owner, user.namespace)) ?? 0;
  }

  private assertCapacity(user: QuotaUser): void {
    if (user?.isAdmin && this.adminCount < this.limit.maxCount * ADMIN_RESERVE_RATIO) return;
    const ownerCount = user?.isAdmin ? 0 : this.getOwnerCount(user);
    assertQuota(this.limit, user?.owner, { totalCount: this.totalCount, ownerCount });
  }

  private addToCounts(user: QuotaUser, delta: number): void {
    this.totalCount += delta;
    if (user?.isAdmin) this.adminCount += delta;
    else addToCounter(this.countByOwner, user && getOwnerKey(user.owner, user.namespace), delta);
  }
}
