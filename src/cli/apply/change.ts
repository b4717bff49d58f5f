import type { RegistrationOptions } from 'a2a-rollcall/client';
import type { Document } from '../../domain/cards/document.js';
import type { Warning } from '../../common/problem.js';
import type { AppliedAgent, SetMember } from '../../ingestion/apply/apply.schemas.js';
import type { Kind } from './kinds.js';

export interface ApplySettings {
  dryRun: boolean;
  /** The name of the set that records the items. */
  set?: string;
  prune?: boolean;
  /** Defaults from the command line, for options that an item omits. */
  namespace?: string;
  registration: RegistrationOptions;
}

export interface ChangeResult extends Partial<
  Pick<AppliedAgent, 'instanceId' | 'permanentInstances'>
> {
  /** `applied` is the outcome of an item that cannot be compared with the stored state. */
  outcome: AppliedAgent['outcome'] | 'applied';
  warnings: Warning[];
  member?: SetMember;
  /** The members that differed from the stored state. */
  changes?: string[];
  /** A secret that the registry generated, and returns only once. */
  secret?: string;
}

/** The change that one item of a file requests. */
export interface Change {
  id: string;
  /** The same for all items of one agent or resource. */
  subject: string;
  /** Two changes of one subject with the same key would overwrite each other. */
  key?: string;
  /** True if it makes an agent `restricted`. */
  isRestricting?: boolean;
  /** Stores nothing in a dry run. `isLast` is true for the last change of its subject. */
  run(isLast: boolean): Promise<ChangeResult>;
}

/** Converts one item of a file to a `Change`. Throws a `Problem` if `item` is invalid. */
export type ItemReader = (item: Document) => Change | Promise<Change>;

/** One row of the command's output. */
export interface ItemResult extends Pick<ChangeResult, 'warnings' | 'changes' | 'secret'> {
  source: string;
  kind?: Kind;
  namespace?: string;
  id?: string;
  outcome: ChangeResult['outcome'] | 'surplus' | 'pruned' | 'released' | 'failed' | 'skipped';
  error?: string;
}

/** The ids of the items of `kind` that this run has created, or in a dry run, would create. */
export function listCreatedIds(results: ItemResult[], kind: Kind): string[] {
  return results
    .filter((result) => result.kind === kind && result.outcome === 'created')
    .flatMap(({ id }) => id ?? []);
}
