import { addToCounter } from '../../common/counters.js';
import { copyString } from '../../common/text.js';
import type { Command, Edit, StateChange, Write } from './change.js';
import type { Commit, NewChange } from './commit.js';
import type { UsageLedger } from './usage.js';

export type Decision = StateChange | Error;

export interface PlannedChange extends NewChange, StateChange {
  edits: Edit[];
}

export interface Plan extends Omit<Commit, 'basePosition' | 'commitId'> {
  /** One for each command, in order. */
  decisions: Decision[];
  changes: PlannedChange[];
}

/**
 * Evaluates `commands` in order, each on the states and totals that the preceding ones produce.
 * `isCaughtUp` is true if the log was read after the commands arrived.
 */
export function planBatch(commands: Command[], now: string, isCaughtUp = false): Plan {
  const drafts = new Map<string, unknown>();
  const totals = new DraftTotals(isCaughtUp);
  const changes: PlannedChange[] = [];
  const writes: Write[] = [];

  const decisions = commands.map((command): Decision => {
    const { collection, id, actor, action } = command;
    const subject = `${collection.kind}/${id}`;
    if (!drafts.has(subject)) drafts.set(subject, collection.getState(id));
    const before = drafts.get(subject);
    try {
      const diff = collection.computeDiff(before, command.decide(before, now), { actor, at: now });
      if (diff.edits.length === 0) return { before, after: before };

      // Continues with a copy, like other replicas: a V8 sliced string would retain its parent.
      const editsJson = JSON.stringify(diff.edits);
      const edits = JSON.parse(editsJson) as Edit[];
      const after = collection.applyEdits(before, edits);
      totals.addChange(command, { before, after });
      drafts.set(subject, after);
      const { kind } = collection;
      changes.push({
        actor,
        action,
        kind,
        subject: copyString(id),
        edits,
        editsJson,
        before,
        after,
      });
      for (const write of diff.writes) writes.push(write);
      return { before, after };
    } catch (error) {
      return error as Error;
    }
  });
  const { maxUnseenChanges, hasLargeChange } = totals;
  const subjects = [...drafts.keys()];
  return { decisions, subjects, changes, writes, maxUnseenChanges, hasLargeChange };
}

/** The ledgers' totals with the batch's changes so far, and how stale they may be. */
class DraftTotals {
  maxUnseenChanges = Infinity;
  hasLargeChange = false;
  private readonly deltasByLedger = new Map<UsageLedger, Map<string, number>>();

  constructor(private readonly isCaughtUp: boolean) {}

  /** Throws if the change increases a counter beyond one of the command's limits. */
  addChange(command: Command, change: StateChange): void {
    const { ledger } = command.collection;
    const batchDeltas = this.deltasByLedger.getOrInsertComputed(ledger, () => new Map());
    const deltas = ledger.getDeltas(change.before, change.after);

    let maxUnseenChanges = this.maxUnseenChanges;
    for (const limit of command.getLimits?.(change, deltas) ?? []) {
      const { counter, max } = limit;
      const increase = deltas.get(counter) ?? 0;
      if (increase <= 0) continue;
      const total = ledger.getTotal(counter) + (batchDeltas.get(counter) ?? 0);
      if (total + increase > max) {
        // Another replica may have freed capacity before this command arrived.
        if (!this.isCaughtUp) this.maxUnseenChanges = 0;
        throw limit.createError(total, increase);
      }
      const remainingSteps = Math.floor((max - total - increase) / ledger.getMaxStep(counter));
      maxUnseenChanges = Math.min(maxUnseenChanges, remainingSteps);
    }

    this.maxUnseenChanges = maxUnseenChanges;
    for (const [counter, delta] of deltas) {
      addToCounter(batchDeltas, counter, delta);
      if (delta > ledger.getMaxStep(counter)) this.hasLargeChange = true;
    }
  }
}
