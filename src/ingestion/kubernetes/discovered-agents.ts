import { Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { forEachYielding } from '../../common/time-slice.js';
import { ANONYMOUS_VIEWER } from '../../domain/agents/access.js';
import type { AgentState, Timestamp } from '../../domain/agents/agent.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import type { Action } from '../../platform/change-log/actions.js';
import { CardFetcher, describeFetchFailures } from '../../platform/outbound/card-fetcher.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import {
  CARD_FETCH_TIMEOUT_MS,
  IngestionPipeline,
  resolveCard,
  toRegistration,
} from '../pipeline.js';
import {
  assertNoOtherPermanentLease,
  assertOwnership,
  endStaleLeases,
  isRegistered,
} from './agent-rules.js';
import { isDiscoveredLease } from './lease-id.js';
import { getInstanceEndpoint, type ServicePlan, type Target } from './service-plan.js';
import { applyVisibilityChange } from './visibility-rules.js';

/** The actor in the audit trail. No client id has a slash. */
const REGISTRANT_ID = 'source/kubernetes';
const UPDATE_CONCURRENCY = 64;

/**
 * Writes discovered instances to the registry. Each is a permanent registration by its team, without
 * an `origin`: an imported agent could be replaced by any owner, and is omitted from manifests.
 */
@Injectable()
export class DiscoveredAgents {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly pipeline: IngestionPipeline,
    private readonly fetcher: CardFetcher,
    private readonly namespaces: Namespaces,
  ) {}

  /** The agents that have a discovered instance. */
  async listKeys(): Promise<string[]> {
    const keys: string[] = [];
    await forEachYielding(this.registry.listStates(), ({ agent, leases }) => {
      if (leases.some(isDiscoveredLease)) keys.push(agent.id);
    });
    return keys;
  }

  isRegistered(target: Target): boolean {
    return isRegistered(this.registry.getState(target.agentKey), target);
  }

  /** Does nothing if `isActive` returns false once the card has been fetched and verified. */
  async registerTarget(
    target: Target,
    plans: ServicePlan[],
    isActive: () => boolean,
  ): Promise<void> {
    const { agentKey, owner, leaseId, visibility, capabilities } = target;
    const namespace = getNamespace(agentKey);
    await this.namespaces.assertExists(namespace);
    assertOwnership(this.registry.getState(agentKey), target, plans);

    const options = { timeoutMs: CARD_FETCH_TIMEOUT_MS, onBehalfOf: owner, namespace };
    const loaded = await this.fetcher.find(new URL(target.cardUrl), options);
    if ('failures' in loaded)
      throw new Error(`No card was found. ${describeFetchFailures(loaded.failures)}`);

    const endpoint = getInstanceEndpoint(loaded.card, loaded.url);
    const resolved = resolveCard(agentKey, loaded, { id: agentKey, endpoint });
    const registrant = { ...ANONYMOUS_VIEWER, id: REGISTRANT_ID, owner, namespace };
    const verified = await this.pipeline.verifyCard(toRegistration(resolved, registrant));
    if (!isActive()) return;

    const state = this.registry.getState(agentKey);
    assertNoOtherPermanentLease(state, resolved.instanceId, target);
    // The pod may also register itself, with labels of its own.
    const instance = state?.instances.find(({ id }) => id === resolved.instanceId);
    const labels = { ...instance?.labels, ...target.labels };
    await this.pipeline.commit({
      action: 'agent.registered',
      cards: [{ ...verified, leaseId, options: { endpoint, visibility, capabilities, labels } }],
    });
  }

  /** Applies the changes that need no card: removed instances, and visibility. */
  async reconcileAgents(
    agentKeys: Iterable<string>,
    getPlans: (agentKey: string) => ServicePlan[],
  ): Promise<void> {
    const reconcileAgent = async (key: string): Promise<void> => {
      await this.updateIfChanged(key, 'instance.removed', (state, now) =>
        endStaleLeases(state, getPlans(key), now),
      );
      await this.updateIfChanged(key, 'agent.updated', (state) =>
        applyVisibilityChange(state, getPlans(key)),
      );
    };
    await pMap(agentKeys, reconcileAgent, { concurrency: UPDATE_CONCURRENCY });
  }

  async removeAllInstances(): Promise<void> {
    await this.reconcileAgents(await this.listKeys(), () => []);
  }

  private async updateIfChanged(
    agentKey: string,
    action: Action,
    update: (state: AgentState, now: Timestamp) => AgentState,
  ): Promise<void> {
    const state = this.registry.getState(agentKey);
    if (state && update(state, new Date().toISOString()) !== state)
      await this.writer.updateAsSystem(agentKey, action, update);
  }
}
