import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Problem } from '../../common/problem.js';
import { compareText, quote } from '../../common/text.js';
import type { Sql } from '../database/sql.js';
import type { Change, Collection, Edit, Write } from './change.js';
import { UsageLedger, type Limit } from './usage.js';

const RESOURCE_COUNTER = 'count';

/** A small document that an operator manages, such as a client. It must be plain JSON. */
export interface Resource {
  id: string;
  /** The only member that the audit trail omits. */
  secrets?: unknown;
}

/** All the resources of one kind. They share a table, so a new kind needs no migration. */
export class ResourceCollection<T extends Resource>
  extends EventEmitter<{ change: [] }>
  implements Collection<T>
{
  readonly ledger: UsageLedger<T>;
  private resources = new Map<string, T>();

  /** `getUniqueKey` returns the key on which `createUniqueLimit` enforces uniqueness. */
  constructor(
    readonly kind: string,
    private readonly getUniqueKey?: (resource: T) => string,
  ) {
    super();
    this.ledger = new UsageLedger<T>({
      getUsage: (resource) => [
        [RESOURCE_COUNTER, 1],
        [this.getUniqueCounter(resource), getUniqueKey ? 1 : 0],
      ],
    });
  }

  createCountLimit(id: string, max: number): Limit {
    const detail = `Cannot create ${this.kind} ${quote(id)}: the maximum count is ${max}.`;
    return {
      counter: RESOURCE_COUNTER,
      max,
      createError: () => new Problem('limit_reached', detail),
    };
  }

  createUniqueLimit(resource: T, createError: () => Error): Limit {
    return { counter: this.getUniqueCounter(resource), max: 1, createError };
  }

  get size(): number {
    return this.resources.size;
  }

  getState(id: string): T | undefined {
    return this.resources.get(id);
  }

  /** Sorted by `id`. */
  listAll(): T[] {
    return [...this.resources.values()].sort((a, b) => compareText(a.id, b.id));
  }

  computeDiff(before: T | undefined, after: T | undefined): { edits: Edit[]; writes: Write[] } {
    if (isDeepStrictEqual(before, after)) return { edits: [], writes: [] };
    const row = { kind: this.kind, id: (after ?? before)?.id, document: after };
    return {
      edits: [{ table: 'resources', before: before ?? null, after: after ?? null }],
      writes: [{ table: 'resources', row, remove: !after }],
    };
  }

  applyEdits(_state: T | undefined, edits: readonly Edit[]): T | undefined {
    return (edits[0]?.after as T | null) ?? undefined;
  }

  apply({ subject, edits }: Change): void {
    const before = this.resources.get(subject);
    const after = this.applyEdits(before, edits);
    this.ledger.replace(before, after);
    if (after) this.resources.set(subject, after);
    else this.resources.delete(subject);
    this.emit('change');
  }

  async load(sql: Sql): Promise<() => void> {
    const rows = await sql.query<{ document: T }>(
      { text: 'SELECT document FROM resources WHERE kind = $1' },
      [this.kind],
    );
    return () => {
      this.resources = new Map(rows.map(({ document }) => [document.id, document]));
      this.ledger.reset(this.resources.values());
      this.emit('change');
    };
  }

  private getUniqueCounter(resource: T): string {
    return `unique/${this.getUniqueKey?.(resource) ?? ''}`;
  }
}
