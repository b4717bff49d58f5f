import { Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { hasOperatorChanges, type AgentState, type Timestamp } from '../../domain/agents/agent.js';
import { getNarrowerVisibility } from '../../domain/agents/visibility.js';
import { toCanonicalIdentifier } from '../../domain/ard/vocabulary.js';
import type { Card } from '../../domain/cards/card.js';
import { toHashedLabel } from '../../domain/cards/names.js';
import { readStoredCardOffloaded } from '../../domain/cards/read-card.js';
import { getErrorMessage, Problem } from '../../common/problem.js';
import { TimeSlice } from '../../common/time-slice.js';
import { toPrintable } from '../../common/text.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { CardStore } from '../../registry/card-store.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { assertIdAvailable, retainInstances } from '../admission/admission.js';
import { IngestionPipeline, resolveCard, toRegistration } from '../pipeline.js';
import { ImportedAgents } from './imported-agents.js';
import {
  getSourceNamespace,
  type Catalog,
  type RemoteAgent,
  type SkippedEntry,
  type Source,
} from './source.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../domain/agents/access.js';
import { toAgentKey } from '../../domain/agents/namespace.js';

const IMPORT_CONCURRENCY = 16;
const WITHDRAWAL_CONCURRENCY = 256;

/** Reconciles the agents imported from one source with its catalog, through the ingestion pipeline. */
@Injectable()
export class Importer {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly imported: ImportedAgents,
    private readonly writer: AgentWriter,
    private readonly cards: CardStore,
    private readonly pipeline: IngestionPipeline,
  ) {}

  /** Returns the skipped entries. An agent whose import fails is left unchanged. */
  async importCatalog(
    source: Source,
    { agents, isComplete, skipped: unread }: Catalog,
    signal: AbortSignal,
  ): Promise<SkippedEntry[]> {
    const skipped = unread.map((entry) => ({ ...entry, name: toPrintable(entry.name) }));
    const listedIds = new Set<string>();
    const slice = new TimeSlice();
    const importOrSkip = async (agent: RemoteAgent): Promise<void> => {
      signal.throwIfAborted();
      try {
        if (listedIds.has(agent.id)) throw new Error('An earlier entry has the same name.');
        listedIds.add(agent.id);
        await this.importAgent(source, agent);
      } catch (error) {
        if (error instanceof Problem && error.status >= 500) throw error;
        skipped.push({
          name: toPrintable(agent.name),
          reason: toPrintable(getErrorMessage(error)),
        });
      }
      // A failed import may not have yielded to the event loop.
      if (slice.isExpired) await slice.yieldToEventLoop();
    };
    await pMap(this.assignLocalIds(source, agents), importOrSkip, {
      concurrency: IMPORT_CONCURRENCY,
    });

    if (isComplete) {
      const omittedIds = this.imported.listCurrentKeys(source).filter((id) => !listedIds.has(id));
      await this.withdrawAgents(source.id, omittedIds, 'omitted');
    }
    return skipped;
  }

  /** Retains an agent as offline if deleting it would let its source reset a setting by omitting it once. */
  async withdrawAgents(
    sourceId: string,
    ids: string[],
    cause: 'omitted' | 'source_deleted',
  ): Promise<void> {
    const decide = (state: AgentState | undefined, now: Timestamp): AgentState | undefined => {
      if (state?.agent.origin?.source !== sourceId) return state;
      const { agent } = state;
      const isRetained =
        hasOperatorChanges(agent) || (cause === 'omitted' && agent.requiresSignature);
      return isRetained ? retainInstances(state, [], now) : undefined;
    };
    await pMap(
      ids,
      (id) => this.writer.submit({ id, actor: null, action: 'agent.withdrawn', decide }),
      { concurrency: WITHDRAWAL_CONCURRENCY },
    );
  }

  /** Ids are stable under reordering of the entries. A new agent whose id collides gets a hash suffix. */
  private *assignLocalIds(source: Source, agents: RemoteAgent[]): Generator<RemoteAgent> {
    const usedIds = new Set(this.imported.listCurrentKeys(source));
    const idByName = new Map(
      [...usedIds].map((id) => [
        toCanonicalIdentifier(this.registry.get(id)?.agent.origin?.id ?? ''),
        id,
      ]),
    );
    const toKey = (id: string): string => toAgentKey(getSourceNamespace(source), id);
    for (const agent of agents) {
      const name = toPrintable(agent.name);
      const id = idByName.getOrInsertComputed(toCanonicalIdentifier(name), () =>
        toKey(usedIds.has(toKey(agent.id)) ? toHashedLabel(agent.id, name) : agent.id),
      );
      usedIds.add(id);
      yield { ...agent, id };
    }
  }

  private async importAgent(source: Source, agent: RemoteAgent): Promise<void> {
    const { id: agentId, name, rollout } = agent;
    assertIdAvailable(source.id, agentId, this.registry.getState(agentId));
    const instances = await agent.fetchInstances(
      (digest) => this.loadStoredCard(agentId, digest),
      this.registry.get(agentId)?.card.profile.version,
    );
    const visibility = instances
      .map(({ card }) => card.profile.restriction?.visibility ?? source.visibility)
      .reduce(getNarrowerVisibility, getNarrowerVisibility(source.visibility, agent.visibility));
    const { id: sourceId, owner, probe } = source;
    const registrant = { ...ANONYMOUS_INTERNAL_VIEWER, id: sourceId, owner, isAdmin: true };
    const origin = { source: sourceId, id: toPrintable(name) };
    const cards = await Promise.all(
      instances.map(async ({ options, ...loaded }) => {
        const resolved = resolveCard(agentId, loaded, {
          ...options,
          id: agentId,
          probe,
          visibility,
        });
        return this.pipeline.verifyCard(toRegistration(resolved, registrant, origin));
      }),
    );
    await this.pipeline.commit({
      action: 'agent.imported',
      agentId,
      cards,
      sourceId,
      visibility,
      rollout,
    });
  }

  private async loadStoredCard(agentId: string, digest: string): Promise<Card | undefined> {
    if (!this.registry.get(agentId)?.agent.revisions.includes(digest)) return undefined;
    return readStoredCardOffloaded(await this.cards.readText({ agentId, digest }));
  }
}
