import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Entry, RecentHealth } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { formatPercentage } from '../format.js';
import { describeReason } from '../reasons.js';
import { Link } from '../router.js';
import { Badge, CapabilityLinks, StatusBadge, TrustMark } from '../ui/badges.js';
import { VirtualTable, type Column } from '../ui/table.js';
import { RelativeTime } from '../ui/time.js';
import { useThrottled } from '../ui/use-throttled.js';
import { HealthStrip } from './health-strip.js';
import { isDegraded, isFailing } from './selection.js';

const ROW_HEIGHT = 58;
const MAX_CAPABILITIES = 2;
const HEALTH_REFRESH_MS = 5000;
const SCROLL_THROTTLE_MS = 200;
const MAX_AGENTS_PER_REQUEST = 100;

type Health = RecentHealth['agents'][number];

export function FleetTable({ agents }: { agents: Entry[] }): VNode {
  const [renderedIds, setRenderedIds] = useState<string[]>([]);
  const health = useRecentHealth(renderedIds);
  const columns: Column<Entry>[] = [
    { title: 'Agent', cell: (agent) => <NameCell agent={agent} /> },
    { title: 'Status', class: 'col-status', cell: (agent) => <StatusCell agent={agent} /> },
    {
      title: 'Recent probes',
      class: 'col-probes from-medium',
      cell: ({ id }) => <ProbesCell health={health.get(id)} />,
    },
    { title: 'Instances', class: 'col-count from-medium', cell: formatInstanceCount },
    {
      title: 'Trust',
      class: 'col-trust from-medium',
      cell: ({ trust }) => <TrustMark trust={trust} />,
    },
    {
      title: 'Capabilities',
      class: 'col-capabilities from-wide',
      cell: (agent) => <CapabilitiesCell agent={agent} />,
    },
  ];
  return (
    <VirtualTable
      label="Agents"
      columns={columns}
      rows={agents}
      rowHeight={ROW_HEIGHT}
      getKey={({ id }) => id}
      getClass={(agent) =>
        isFailing(agent, Date.now()) ? 'flagged bad' : isDegraded(agent) ? 'flagged warn' : ''
      }
      onRendered={setRenderedIds}
    />
  );
}

/** `ids` are the rendered rows. The previous response is kept until the next one arrives. */
function useRecentHealth(ids: string[]): Map<string, Health> {
  const query = ids
    .slice(0, MAX_AGENTS_PER_REQUEST)
    .sort()
    .map((id) => `agent=${id}`)
    .join('&');
  const throttledQuery = useThrottled(query, SCROLL_THROTTLE_MS);
  const { data } = useResource<RecentHealth>(
    throttledQuery ? `probes?${throttledQuery}` : undefined,
    {
      pollIntervalMs: HEALTH_REFRESH_MS,
    },
  );
  const lastResponse = useRef(data);
  lastResponse.current = data ?? lastResponse.current;
  return new Map(lastResponse.current?.agents.map((health) => [health.id, health]));
}

function NameCell({ agent: { id, name, owner, version } }: { agent: Entry }): VNode {
  return (
    <>
      <Link to={`agents/${id}`} class="line strong">
        {name}
      </Link>
      <span class="line muted small">{[id, owner, version].filter(Boolean).join(' · ')}</span>
    </>
  );
}

function StatusCell({ agent }: { agent: Entry }): VNode {
  const failing = isDegraded(agent)
    ? agent.instances.find(({ status }) => status === 'unhealthy')
    : undefined;
  const { reason, since } = failing ?? agent;
  return (
    <>
      <span class="line">
        {failing ? (
          <Badge tone="warn" icon="warning">
            Degraded
          </Badge>
        ) : (
          <StatusBadge status={agent.status} />
        )}{' '}
        <span class="muted small">
          <RelativeTime at={since} suffix="" />
        </span>
      </span>
      <span class="line small reason">{describeReason(reason)}</span>
    </>
  );
}

function ProbesCell({ health }: { health?: Health }): VNode {
  const metrics = [
    typeof health?.uptime === 'number' && `${formatPercentage(health.uptime)} up`,
    health?.lastProbe.passed && `${health.lastProbe.latencyMs} ms`,
  ];
  return (
    <>
      <HealthStrip recent={health?.recent} />
      <span class="line muted small">{metrics.filter(Boolean).join(' · ') || '–'}</span>
    </>
  );
}

function formatInstanceCount({ instances }: Entry): string {
  const healthy = instances.filter(({ status }) => status === 'healthy');
  return instances.length > 0 ? `${healthy.length} of ${instances.length}` : '–';
}

function CapabilitiesCell({ agent: { capabilities } }: { agent: Entry }): VNode {
  const omittedCount = capabilities.length - MAX_CAPABILITIES;
  return (
    <span class="one-row">
      <CapabilityLinks names={capabilities.slice(0, MAX_CAPABILITIES)} />
      {omittedCount > 0 && <span class="muted small">+{omittedCount}</span>}
    </span>
  );
}
