import { Injectable } from '@nestjs/common';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { getShare } from '../../auth/shared-quota.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { Settings } from '../../platform/config/settings.js';
import { AGENT_BYTES, AGENT_COUNT, getMaxOwnerUsage } from '../../registry/agent-limits.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentCounts } from './agent-counts.js';
import { Metrics, toSamples, type Sample } from './metrics.js';
import { NamespaceCounts } from './namespace-counts.js';

/** Not `namespace`, which Prometheus sets to the Kubernetes namespace of the target. */
const NAMESPACE_LABEL = 'agent_namespace';

/** These are equal on all replicas, because each has the whole registry in memory. */
@Injectable()
export class RegistryMetrics {
  constructor(
    metrics: Metrics,
    registry: AgentRegistry,
    namespaces: Namespaces,
    settings: Settings,
  ) {
    const counts = new NamespaceCounts(registry, settings.metrics.watchedCapabilities);
    // Until a namespace is created, these series would only repeat the registry's.
    const readByNamespace = (read: (counts: AgentCounts) => Sample[]): Sample[] => {
      const names = namespaces.listAll().map(({ id }) => id);
      return (names.length > 1 ? names : []).flatMap((name) =>
        read(counts.getCounts(name)).map(([labels, value]): Sample => [
          { [NAMESPACE_LABEL]: name, ...labels },
          value,
        ]),
      );
    };

    metrics.registerGauge(
      'rollcall_agents',
      'Agents, by the status and trust of their best instance.',
      ['status', 'trust'],
      () => toAgentSamples(counts.total),
    );
    metrics.registerGauge(
      'rollcall_namespace_agents',
      'Agents in each namespace, by the status and trust of their best instance.',
      [NAMESPACE_LABEL, 'status', 'trust'],
      () => readByNamespace(toAgentSamples),
    );
    metrics.registerGauge(
      'rollcall_agents_limit',
      'ROLLCALL_MAX_AGENTS.',
      [],
      () => settings.maxAgents,
    );
    metrics.registerGauge(
      'rollcall_agent_memory_bytes',
      'The estimated memory of all agents, which ROLLCALL_MAX_MEMORY_MB limits.',
      [],
      () => registry.ledger.getTotal(AGENT_BYTES),
    );
    metrics.registerGauge(
      'rollcall_agent_memory_limit_bytes',
      'ROLLCALL_MAX_MEMORY_MB, or its default on this replica.',
      [],
      () => settings.memory.maxAgentBytes,
    );
    metrics.registerGauge(
      'rollcall_owner_share_usage_ratio',
      'The largest fraction of its share of a limit that an owner other than admin uses.',
      ['limit'],
      () =>
        toSamples('limit', {
          agents: getMaxOwnerUsage(registry.ledger, AGENT_COUNT) / getShare(settings.maxAgents),
          memory:
            getMaxOwnerUsage(registry.ledger, AGENT_BYTES) /
            getShare(settings.memory.maxAgentBytes),
        }),
    );
    metrics.registerGauge(
      'rollcall_capability_healthy_providers',
      'Agents in the default namespace that offer a capability in ROLLCALL_METRICS_CAPABILITIES on a healthy instance.',
      ['capability'],
      () => toProviderSamples(counts.getCounts(DEFAULT_NAMESPACE)),
    );
    metrics.registerGauge(
      'rollcall_namespace_healthy_providers',
      'Agents in each namespace that offer a capability in ROLLCALL_METRICS_CAPABILITIES on a healthy instance.',
      [NAMESPACE_LABEL, 'capability'],
      () => readByNamespace(toProviderSamples),
    );
  }
}

function toAgentSamples({ agents }: AgentCounts): Sample[] {
  return Object.entries(agents).flatMap(([status, byTrust]) =>
    toSamples('trust', byTrust, { status }),
  );
}

function toProviderSamples({ healthyProviders }: AgentCounts): Sample[] {
  return toSamples('capability', Object.fromEntries(healthyProviders));
}
