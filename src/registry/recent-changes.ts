import type { AgentView } from './agent-view.js';

/** Replaying more changes than this costs about as much as answering a query from the index. */
const MAX_CHANGES = 256;
/** A larger agent would make a replay slow, or retain much memory after its deletion. */
const MAX_VIEW_SIZE = { leases: 64, cardBytes: 64 * 1024 };

export interface ViewChange {
  before: AgentView | undefined;
  after: AgentView | undefined;
}

/** The last few changes, so that a cached result can tell whether they affect it. */
export class RecentChanges {
  /** The number of changes so far. */
  position = 0;
  private changes: ViewChange[] = [];

  add(change: ViewChange): void {
    if (isLarge(change.before) || isLarge(change.after)) return this.addGap();
    this.position++;
    if (this.changes.push(change) > MAX_CHANGES) this.changes.shift();
  }

  /** Records a change that cannot be replayed. */
  addGap(): void {
    this.position++;
    this.changes = [];
  }

  /** Returns undefined if one of the changes after `position` is not retained. */
  listAfter(position: number): ViewChange[] | undefined {
    const start = this.changes.length - (this.position - position);
    return start < 0 ? undefined : this.changes.slice(start);
  }
}

function isLarge(view: AgentView | undefined): boolean {
  return (
    view !== undefined &&
    (view.state.leases.length > MAX_VIEW_SIZE.leases ||
      view.cards.some(({ profile }) => profile.bytes > MAX_VIEW_SIZE.cardBytes))
  );
}
