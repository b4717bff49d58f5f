import type { AgentRecord } from '../../domain/agents/agent.js';
import type { Change, Edit } from '../../platform/change-log/change.js';

/** Both owners are null if the change did not edit the agent's own record. */
export interface ChangeOwners {
  seq: number;
  subject: string;
  ownerBefore: string | null;
  ownerAfter: string | null;
}

/**
 * Returns the `seq` of each change whose agent belonged to `owner` before or after it. `changes` is
 * newest first, and `finalOwners` has each subject's owner after the newest. Ownership is derived
 * from later changes, because retention prunes the earlier ones first.
 */
export function selectOwnedChanges(
  owner: string,
  changes: readonly ChangeOwners[],
  finalOwners: ReadonlyMap<string, string | null>,
): number[] {
  const owners = new Map(finalOwners);
  const seqs: number[] = [];
  for (const { seq, subject, ownerBefore, ownerAfter } of changes) {
    if (ownerBefore !== null || ownerAfter !== null) owners.set(subject, ownerBefore);
    if (ownerAfter === owner || owners.get(subject) === owner) seqs.push(seq);
  }
  return seqs;
}

/**
 * Removes the signers' settings from an agent's `change`. If it changes the owner, the other owner's
 * side is reduced to the agent's `id` and `owner`.
 */
export function redactForOwner(owner: string, change: Change): Change {
  const [first, ...others] = change.edits;
  if (first?.table !== 'agents') return change;
  const { before, after } = first as Edit<AgentRecord>;
  const redactAgent = (agent: AgentRecord | null): object | null => {
    if (agent?.owner !== owner) return agent && { id: agent.id, owner: agent.owner };
    const attestations = agent.attestations.map(
      ({ signers: _signers, ...attestation }) => attestation,
    );
    return { ...agent, attestations };
  };
  const ownedEdits = others
    .map((edit) => ({
      table: edit.table,
      before: before?.owner === owner ? edit.before : null,
      after: after?.owner === owner ? edit.after : null,
    }))
    .filter((edit) => edit.before ?? edit.after);
  const agentEdit = { ...first, before: redactAgent(before), after: redactAgent(after) };
  return { ...change, edits: [agentEdit, ...ownedEdits] };
}
