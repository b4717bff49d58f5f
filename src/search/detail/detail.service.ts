import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  canManage,
  canView,
  getVisibleRevisions,
  requireVisible,
  type Viewer,
} from '../../domain/agents/access.js';
import {
  isPendingApproval,
  groupLeasesByInstance,
  type LeaseRecord,
} from '../../domain/agents/agent.js';
import { findAttestation, getLeaseEndpoint, getEndpointTrust } from '../../domain/agents/trust.js';
import { canReadNamespace, type GuardedRequest } from '../../auth/caller.js';
import { RequestQuotas } from '../../auth/request-quotas.js';
import type { QuotaUser } from '../../auth/shared-quota.js';
import { readStoredCardOffloaded } from '../../domain/cards/read-card.js';
import { isSmallInput } from '../../common/offload.js';
import { Problem } from '../../common/problem.js';
import { Settings } from '../../platform/config/settings.js';
import { CardStore } from '../../registry/card-store.js';
import type { StoredRevision } from '../../registry/cards.repository.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { buildCardUrl, toEntry, toInstanceEntry } from '../../registry/entry.js';
import type { InstanceView, AgentView } from '../../registry/agent-view.js';
import { matchAllInstances } from '../../registry/match.js';
import { computeSplitWeights, type SplitWeight } from '../../registry/split-weights.js';
import type { Finding } from '../../domain/findings/finding.js';
import { collectFindingsOffloaded } from '../../domain/findings/findings.js';
import { diagnoseAgent, diagnoseInstance } from '../../health/diagnosis.js';
import type { InstanceHealth } from '../../health/health.schemas.js';
import { HealthService } from '../../health/health.service.js';
import { withEtag, type EtagBody } from '../../platform/http/etag-body.js';
import { RejectionsRepository } from '../../ingestion/registration/rejections.repository.js';
import type { Detail, InstanceDetail, Revisions } from './detail.schemas.js';
import { getRevisionDiffOffloaded, type RevisionDiff } from './history.js';
import { ALL_NAMESPACES, DEFAULT_NAMESPACE, getAgentId } from '../../domain/agents/namespace.js';

type Requester = Pick<GuardedRequest, 'viewer' | 'caller'>;

/** Larger histories are diffed one at a time, since a diff may take tens of megabytes. */
const MAX_UNQUEUED_HISTORY_BYTES = 256 * 1024;

/** Reads the detail, cards and revisions of one agent. */
@Injectable()
export class DetailService {
  private readonly limitHistoryReads = pLimit(1);

  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly cards: CardStore,
    private readonly health: HealthService,
    private readonly rejections: RejectionsRepository,
    private readonly quotas: RequestQuotas,
  ) {}

  async getDetail({ viewer, caller }: Requester, id: string): Promise<Detail> {
    const view = requireVisible(viewer, id, this.registry.get(id));
    const { agent, card } = view;
    const isManager = canManage(viewer, agent);
    const [findings, health, rejections] = await Promise.all([
      ignoreDatabaseOutage(this.computeFindings(view, caller)),
      ignoreDatabaseOutage(this.health.readHealth(viewer, id)),
      isManager
        ? ignoreDatabaseOutage(
            this.rejections.list(ALL_NAMESPACES, { owner: agent.owner, agentId: id }),
          )
        : undefined,
    ]);
    const leases = groupLeasesByInstance(view.state);
    const splitWeights = computeSplitWeights(matchAllInstances(view));
    const healthById = new Map(health?.instances.map((instance) => [instance.id, instance]));
    return {
      ...toEntry(matchAllInstances(view), this.settings.publicUrl),
      scopes: agent.scopes,
      requiredScopes: agent.requiredScopes,
      requiresSignature: agent.requiresSignature,
      suspension: agent.suspension ?? undefined,
      heldCards: isManager
        ? agent.held.map((pendingCard) => ({
            ...pendingCard,
            cardUrl: buildCardUrl({ agentId: id, ...pendingCard }, this.settings.publicUrl),
          }))
        : undefined,
      createdAt: agent.createdAt,
      provider: card.profile.provider,
      features: card.profile.features,
      inputModes: card.profile.inputModes,
      outputModes: card.profile.outputModes,
      lastHealthReason: agent.departure?.lastHealthReason,
      lastProbe: health?.lastProbe,
      diagnosis: health ? health.diagnosis : diagnoseAgent({ view, isManager }),
      lastRefusal: rejections?.[0],
      instances: [...view.instances, ...(isManager ? view.excludedInstances : [])].map((instance) =>
        this.buildInstanceDetail(
          viewer,
          view,
          instance,
          leases.get(instance.record.id) ?? [],
          healthById.get(instance.record.id),
          splitWeights,
        ),
      ),
      findings: findings ?? null,
    };
  }

  async getCard(requester: Requester, key: string, requestedDigest?: string): Promise<EtagBody> {
    const { viewer, id } = this.locateCard(requester, key, requestedDigest);
    const { agent, card } = requireVisible(viewer, id, this.registry.get(id));
    const digest = requestedDigest ?? card.digest;
    if (!getVisibleRevisions(viewer, agent).includes(digest)) {
      throw new Problem(
        'not_found',
        `Agent "${getAgentId(id)}" has no revision with the requested "digest".`,
        {
          field: 'digest',
        },
      );
    }
    return withEtag(await this.cards.readText({ agentId: id, digest }), digest);
  }

  async listRevisions({ viewer, caller }: Requester, id: string): Promise<Revisions> {
    const { agent, state } = requireVisible(viewer, id, this.registry.get(id));
    const stored = await this.cards.readRevisions(id, getVisibleRevisions(viewer, agent));
    const history = stored.sort(
      (a, b) => agent.revisions.indexOf(b.digest) - agent.revisions.indexOf(a.digest),
    );
    const readDiffs = (): Promise<RevisionDiff[]> => this.readRevisionDiffs(id, history);
    const totalBytes = history.reduce((sum, { byteCount }) => sum + byteCount, 0);
    const diffs = await (totalBytes <= MAX_UNQUEUED_HISTORY_BYTES
      ? readDiffs()
      : this.quotas.workerTasks.runTask(caller, () => this.limitHistoryReads(readDiffs)));

    const revisions = history.map(({ digest, registeredAt, registeredBy }, index) => ({
      digest,
      cardUrl: buildCardUrl({ agentId: id, digest }, this.settings.publicUrl),
      registeredAt,
      registeredBy,
      inUse: state.leases.some(({ cardDigest }) => cardDigest === digest),
      isHeld: isPendingApproval(agent, digest),
      ...(diffs[index] as RevisionDiff),
    }));
    return { revisions };
  }

  /**
   * The `cardUrl` of an agent in the default namespace names no namespace, and must also work for a
   * reader whose own namespace is another.
   */
  private locateCard(
    { viewer, caller }: Requester,
    id: string,
    digest?: string,
  ): { viewer: Viewer; id: string } {
    const agent = this.registry.get(id)?.agent;
    const isFound =
      !digest || (agent && canView(viewer, agent) && agent.revisions.includes(digest));
    if (isFound || !caller || !canReadNamespace(caller, DEFAULT_NAMESPACE)) return { viewer, id };
    return { viewer: { ...viewer, selectedNamespaces: [DEFAULT_NAMESPACE] }, id: getAgentId(id) };
  }

  /** Holds only two card texts at a time. */
  private async readRevisionDiffs(
    agentId: string,
    history: StoredRevision[],
  ): Promise<RevisionDiff[]> {
    const diffs: RevisionDiff[] = [];
    for (const index of history.keys()) {
      const pair = history.slice(index, index + 2);
      const texts = await Promise.all(
        pair.map(({ digest }) => this.cards.readText({ agentId, digest })),
      );
      diffs.push(await getRevisionDiffOffloaded(texts));
    }
    return diffs;
  }

  private async computeFindings(
    { agent, card, instances }: AgentView,
    caller: QuotaUser,
  ): Promise<Finding[]> {
    const previousDigest = agent.revisions
      .slice(0, agent.revisions.indexOf(card.digest))
      .findLast((digest) => !isPendingApproval(agent, digest));
    const readText = (digest: string): Promise<string> =>
      this.cards.readText({ agentId: agent.id, digest });
    const [text, previousText] = await Promise.all([
      readText(card.digest),
      previousDigest ? readText(previousDigest) : undefined,
    ]);
    const attestation = findAttestation(agent, card.digest);
    return this.runWithinQuota(caller, [text, previousText], async () =>
      collectFindingsOffloaded(await readStoredCardOffloaded(text), {
        previous: previousText ? await readStoredCardOffloaded(previousText) : undefined,
        endpoint: instances[0]?.record.url,
        verification: attestation?.verification,
        isRollback: attestation?.isRollback,
      }),
    );
  }

  /** Counts `task` against the caller's quota if `cardTexts` are large enough for the worker thread. */
  private runWithinQuota<Result>(
    caller: QuotaUser,
    cardTexts: (string | undefined)[],
    task: () => Promise<Result>,
  ): Promise<Result> {
    return isSmallInput(...cardTexts) ? task() : this.quotas.workerTasks.runTask(caller, task);
  }

  private buildInstanceDetail(
    viewer: Viewer,
    view: AgentView,
    instance: InstanceView,
    leases: LeaseRecord[],
    health: InstanceHealth | undefined,
    splitWeights: Map<InstanceView, SplitWeight> | undefined,
  ): InstanceDetail {
    const { agent } = view;
    const { record, probe, lease, card } = instance;
    const { reason: trustReason, signature } = getEndpointTrust(
      agent,
      card,
      getLeaseEndpoint(lease, record.url),
    );
    // Probe and card URLs may be internal or contain a secret, so only managers see them.
    const isManager = canManage(viewer, agent);
    const entry = lease.violation
      ? {
          ...toInstanceEntry(instance, splitWeights),
          status: 'offline' as const,
          reason: 'rule_violation',
          since: lease.violation.since,
        }
      : toInstanceEntry(instance, splitWeights);
    const report = leases.find((other) => other.report)?.report;
    // Adding members after a spread is many times slower, and there may be thousands of instances.
    return Object.assign(entry, {
      violation: (isManager && leases.find(({ violation }) => violation)?.violation) || undefined,
      cardUrl: buildCardUrl(card, this.settings.publicUrl),
      trustReason,
      signature: signature && {
        signer: signature.signer,
        kid: signature.kid,
        form: signature.form,
        uncovered: signature.uncovered,
      },
      leases: leases.length,
      permanent: leases.some(({ ttl }) => ttl === null),
      probe: typeof probe === 'object' && !isManager ? 'http' : probe,
      probeInterval: record.probeInterval ?? this.settings.probeIntervalSeconds,
      declaredCapabilities: (isManager && lease.capabilities) || undefined,
      cardSource: (isManager && lease.cardUrl) || undefined,
      refreshError: record.refreshError
        ? { ...record.refreshError, message: isManager ? record.refreshError.message : undefined }
        : undefined,
      servedName: record.servedName ?? undefined,
      report: report ? { ...report, message: isManager ? report.message : undefined } : undefined,
      diagnosis: diagnoseInstance(instance, { view, isManager, lastProbe: health?.lastProbe }),
      lastProbe: health?.lastProbe,
      uptime: health?.uptime ?? undefined,
    });
  }
}

/**
 * Returns undefined on `database_unavailable`, so that the in-memory part of the detail stays
 * available during an outage.
 */
async function ignoreDatabaseOutage<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof Problem && error.code === 'database_unavailable') return undefined;
    throw error;
  }
}
