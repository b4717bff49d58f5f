import type { AlertAction } from './alert.js';

/** A change of a capability's availability that has not been reported. */
export interface Transition {
  key: string;
  action: AlertAction;
  /** The key and the owner of the last healthy provider. */
  agentId: string;
  owner: string;
}

/** Transitions with the same `action`, `agentId` and `owner`, which are reported as one alert. */
export type TransitionGroup = [Transition, ...Transition[]];

/** Holds each transition for `delayMs`, so that one that is reverted in that time is no alert. */
export class PendingTransitions {
  /** In order of `sinceMs`. */
  private readonly byKey = new Map<string, Transition & { sinceMs: number }>();

  constructor(private readonly delayMs: number) {}

  /** Keeps the start time of an equal transition. `nowMs` must not decrease between calls. */
  add(transition: Transition, nowMs: number): void {
    if (this.byKey.get(transition.key)?.action === transition.action) return;
    this.byKey.delete(transition.key);
    this.byKey.set(transition.key, { ...transition, sinceMs: nowMs });
  }

  delete(key: string): void {
    this.byKey.delete(key);
  }

  /**
   * A group with a due transition also takes those that have waited half of `delayMs`, so that an
   * agent whose instances fail moments apart causes one alert.
   */
  listDueGroups(nowMs: number): TransitionGroup[] {
    const groups = new Map<string, TransitionGroup>();
    for (const { sinceMs, ...transition } of this.byKey.values()) {
      const isDue = nowMs - sinceMs >= this.delayMs;
      if (!isDue && (groups.size === 0 || nowMs - sinceMs < this.delayMs / 2)) break;
      const groupKey = `${transition.action} ${transition.agentId} ${transition.owner}`;
      const group = groups.get(groupKey);
      if (group) group.push(transition);
      else if (isDue) groups.set(groupKey, [transition]);
    }
    return [...groups.values()];
  }
}
