import type { Sql } from '../database/sql.js';
import type { Action } from './actions.js';
import type { TableName } from './tables.js';
import type { Limit, UsageLedger } from './usage.js';

/**
 * A position in the change log. `stamp` is the commit id, which distinguishes changes that have the
 * same `seq` after a backup is restored.
 */
export interface Position {
  seq: number;
  stamp: string;
}

/** A change to one row. `before` is null for an insert, and `after` is null for a delete. */
export interface Edit<Row = object> {
  table: TableName;
  before: Row | null;
  after: Row | null;
}

export interface Change extends Position {
  at: string;
  /** The requesting client, or null for a change that Rollcall initiated. */
  actor: string | null;
  action: string;
  kind: string;
  subject: string;
  edits: Edit[];
}

/** An upsert of `row` or, if `remove` is true, a delete by its key columns. */
export interface Write {
  table: TableName;
  row: object;
  remove: boolean;
}

export interface ChangeMetadata {
  actor: string | null;
  at: string;
}

/**
 * The entities of one `kind`, which every replica keeps in memory and updates only from the log.
 */
export interface Collection<State = unknown> {
  readonly kind: string;
  /** Totals over all its states, which `apply` and `load` keep up to date. */
  readonly ledger: UsageLedger<State>;
  getState(id: string): State | undefined;
  /** Returns the log edits and the table writes that transform `before` into `after`. */
  computeDiff(
    before: State | undefined,
    after: State | undefined,
    metadata: ChangeMetadata,
  ): { edits: Edit[]; writes: Write[] };
  /** Returns the state that results from `edits`. Has no side effects. */
  applyEdits(state: State | undefined, edits: readonly Edit[]): State | undefined;
  /** `planned` is present if this replica planned `change`, and so has run `applyEdits` already. */
  apply(change: Change, planned?: StateChange<State>): void;
  /** Reads a snapshot, and returns a function that replaces the current contents with it. */
  load(sql: Sql): Promise<() => void>;
}

/** A request to change one subject. */
export interface Command<State = unknown> {
  collection: Collection<State>;
  id: string;
  actor: string | null;
  action: Action;
  /** The approximate size of the stored data, which stays in memory while queued. Omit if small. */
  bytes?: number;
  /** The approximate size of the existing state that `decide` reads. Omit if small. */
  stateBytes?: number;
  /**
   * Commands with the same key may fill half of the write queue. Absent for admins and for
   * Rollcall.
   */
  shareKey?: string;
  /** Must be free of side effects: it runs again if another replica changed the subject first. */
  decide(before: State | undefined, now: string): State | undefined;
  /**
   * The limits on the collection's totals that apply to this change, in its batch and across
   * replicas. `decide` must not read other subjects for that purpose: it would miss both.
   */
  getLimits?(change: StateChange<State>, deltas: ReadonlyMap<string, number>): Limit[];
}

export interface StateChange<State = unknown> {
  before: State | undefined;
  after: State | undefined;
}

export interface CommandResult<State = unknown> extends StateChange<State> {
  /** From the database's clock. */
  committedAt: string;
}

export function toWrite({ table, before, after }: Edit): Write {
  return { table, row: after ?? before ?? {}, remove: after === null };
}
