import { deduplicate } from '../../common/collections.js';
import type { Change, Edit } from '../../platform/change-log/change.js';
import type { AuditRepository } from '../audit/audit.repository.js';
import { selectOwnedChanges, type ChangeOwners } from '../audit/ownership.js';

/**
 * Returns the `seq` of each of the consecutive `changes` that concerns an agent that one of `owners`
 * had at the time. The agent may since have been deleted, or have changed its owner.
 */
export async function findOwnedSeqs(
  audit: AuditRepository,
  owners: readonly string[],
  changes: readonly Change[],
): Promise<Set<number>> {
  const alertSeqs = changes
    .filter(({ kind }) => kind === 'capability')
    .map(toChangeOwners)
    .filter(({ ownerAfter }) => ownerAfter !== null && owners.includes(ownerAfter))
    .map(({ seq }) => seq);
  const agentChanges = changes
    .filter(({ kind }) => kind === 'agent')
    .map(toChangeOwners)
    .toReversed();
  if (!agentChanges[0]) return new Set(alertSeqs);

  const agentKeys = deduplicate(agentChanges.map(({ subject }) => subject));
  const finalOwners = await audit.readOwnersAt(agentKeys, agentChanges[0].seq);
  const agentSeqs = owners.flatMap((owner) => selectOwnedChanges(owner, agentChanges, finalOwners));
  return new Set([...alertSeqs, ...agentSeqs]);
}

/** Only the first edit can be an agent's own record or an alert, and no other record has `owner`. */
function toChangeOwners({ seq, subject, edits }: Change): ChangeOwners {
  const edit = edits[0] as Edit<{ owner?: string }> | undefined;
  return {
    seq,
    subject,
    ownerBefore: edit?.before?.owner ?? null,
    ownerAfter: edit?.after?.owner ?? null,
  };
}
