import { applyChanges, diffItems } from '../common/diff.js';
import {
  findCard,
  findInstance,
  type AgentRecord,
  type AgentState,
  type CardRecord,
  type InstanceRecord,
  type LeaseRecord,
} from '../domain/agents/agent.js';
import { findLease } from '../domain/agents/lease-index.js';
import { PROFILE_VERSION } from '../domain/cards/card.js';
import {
  toWrite,
  type ChangeMetadata,
  type Edit,
  type Write,
} from '../platform/change-log/change.js';
import type { TableName } from '../platform/change-log/tables.js';

type ChildRecord = InstanceRecord | LeaseRecord | CardRecord;

/** Returns the edits that turn `before` into `after`, and the row writes that persist them. */
export function computeAgentDiff(
  before: AgentState | undefined,
  after: AgentState | undefined,
  metadata: ChangeMetadata,
): { edits: Edit[]; writes: Write[] } {
  const records: Edit[] = [
    ...diffRecords('instances', before?.instances, after?.instances),
    ...diffRecords('leases', before?.leases, after?.leases),
  ];
  if (before?.agent !== after?.agent) {
    records.unshift({
      table: 'agents',
      before: before?.agent ?? null,
      after: after?.agent ?? null,
    });
  }
  const cards = diffRecords('cards', before?.cards, after?.cards);
  return {
    edits: [...records, ...cards.map(withoutCardText)],
    writes: [
      ...records.map(toWrite),
      ...getCardInserts(cards, metadata),
      ...getCardDeletes(before, after),
    ],
  };
}

export function applyEdits(
  state: AgentState | undefined,
  edits: readonly Edit[],
): AgentState | undefined {
  const agentEdit = edits.find(({ table }) => table === 'agents') as Edit<AgentRecord> | undefined;
  const agent = agentEdit ? agentEdit.after : state?.agent;
  if (!agent) return undefined;
  const base = state ?? { agent, instances: [], leases: [], cards: [] };
  return {
    agent,
    instances: applyTableEdits('instances', base.instances, edits, ({ id }) =>
      findInstance(base, id),
    ),
    leases: applyTableEdits('leases', base.leases, edits, ({ id }) => findLease(base, id)),
    cards: applyTableEdits('cards', base.cards, edits, ({ digest }) => findCard(base, digest)),
  };
}

function getRecordKey(record: ChildRecord): string {
  return 'digest' in record ? record.digest : record.id;
}

/** State updates reuse unchanged records, so records are compared by identity. */
function diffRecords<T extends ChildRecord>(
  table: TableName,
  before: readonly T[] = [],
  after: readonly T[] = [],
): Edit<T>[] {
  return diffItems(before, after, getRecordKey).map((change) => ({
    table,
    before: change.before ?? null,
    after: change.after ?? null,
  }));
}

/** `findStored` returns the member of `records` with the same key as a logged record. */
function applyTableEdits<T extends ChildRecord>(
  table: TableName,
  records: readonly T[],
  edits: readonly Edit[],
  findStored: (logged: T) => T | undefined,
): readonly T[] {
  const changes = (edits.filter((edit) => edit.table === table) as Edit<T>[])
    .map(({ before, after }) => ({
      before: findStored((before ?? after) as T),
      after: after ?? undefined,
    }))
    .filter(({ before, after }) => before !== after);
  return applyChanges(records, changes);
}

function withoutCardText({ table, before, after }: Edit<CardRecord>): Edit<CardRecord> {
  const omitText = (card: CardRecord | null): CardRecord | null =>
    card && { agentId: card.agentId, digest: card.digest, profile: card.profile };
  return { table, before: omitText(before), after: omitText(after) };
}

function getCardInserts(edits: Edit<CardRecord>[], { actor, at }: ChangeMetadata): Write[] {
  const added = edits.map(({ after }) => after).filter((card) => card !== null);
  return added.map((card) => ({
    table: 'cards',
    row: {
      profileVersion: PROFILE_VERSION,
      registeredAt: at,
      registeredBy: actor ?? 'rollcall',
      ...card,
    },
    remove: false,
  }));
}

/**
 * An unused card is evicted from memory, but its row is deleted only when its digest is removed
 * from `revisions`.
 */
function getCardDeletes(before: AgentState | undefined, after: AgentState | undefined): Write[] {
  if (!before || before.agent === after?.agent) return [];
  return [...new Set(before.agent.revisions).difference(new Set(after?.agent.revisions))].map(
    (digest) => ({ table: 'cards', row: { agentId: before.agent.id, digest }, remove: true }),
  );
}
