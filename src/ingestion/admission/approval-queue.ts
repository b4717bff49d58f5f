import {
  getCardRecord,
  getLastApprovedRevision,
  type AgentState,
  type CardRecord,
  type Timestamp,
} from '../../domain/agents/agent.js';
import { listPendingReviews } from '../../domain/agents/capability-reviews.js';
import { TopK } from '../../common/top-k.js';
import { forEachYielding } from '../../common/time-slice.js';
import { compareText } from '../../common/text.js';
import { buildCardUrl } from '../../registry/entry.js';
import type { AgentView } from '../../registry/agent-view.js';
import type { Approvals } from './rules.schemas.js';
import { canView, type Viewer } from '../../domain/agents/access.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';

const MAX_LISTED = 500;

interface PendingItem {
  digest: string;
  card: CardRecord;
  since: Timestamp;
  capabilities?: string[];
}

export async function buildApprovalQueue(
  views: AgentView[],
  viewer: Viewer,
  publicUrl: string,
): Promise<Approvals> {
  const oldest = new TopK<PendingItem & { state: AgentState }>(MAX_LISTED, (a, b) =>
    compareText(a.since, b.since),
  );
  let total = 0;
  await forEachYielding(views, ({ state }) => {
    if (!canView(viewer, state.agent)) return;
    for (const item of listPendingItems(state)) {
      total++;
      oldest.add({ state, ...item });
    }
  });

  const approvals = oldest.toSorted().map(({ state, digest, card, since, capabilities }) => {
    const { agent, instances, leases } = state;
    const instanceIds = new Set(
      leases
        .filter(({ cardDigest }) => cardDigest === card.digest)
        .map(({ instanceId }) => instanceId),
    );
    return {
      agent: getAgentId(agent.id),
      namespace: getNamespace(agent.id),
      owner: agent.owner,
      name: card.profile.name,
      version: card.profile.version,
      digest,
      cardDigest: card.digest,
      cardUrl: buildCardUrl(card, publicUrl),
      since,
      isNewAgent: getLastApprovedRevision(agent) === undefined,
      capabilities,
      endpoints: instances.filter(({ id }) => instanceIds.has(id)).map(({ url }) => url),
    };
  });
  return { approvals, total };
}

/** A card and a capability review with the same digest are one item. */
function listPendingItems(state: AgentState): PendingItem[] {
  const pendingCards = state.agent.held
    .filter(({ isRejected }) => !isRejected)
    .map(({ digest, since }) => ({ digest, cardDigest: digest, since }));
  const itemByDigest = new Map<string, PendingItem>();
  for (const pending of [...pendingCards, ...listPendingReviews(state)]) {
    const card = getCardRecord(state, pending.cardDigest);
    itemByDigest.set(pending.digest, { ...pending, card });
  }
  return [...itemByDigest.values()];
}
