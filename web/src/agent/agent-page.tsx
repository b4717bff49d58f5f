import type { VNode } from 'preact';
import type { Detail } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { fleet } from '../fleet/fleet.js';
import { getProbeDetail, describeReason } from '../reasons.js';
import { Link } from '../router.js';
import { useStore } from '../store.js';
import { StatusBadge, TrustMark } from '../ui/badges.js';
import { Findings } from '../ui/findings.js';
import { Empty, Loaded, Notice, Panel, Tabs, useTitle } from '../ui/page.js';
import { RelativeTime } from '../ui/time.js';
import { AgentActions } from './actions.js';
import { CardView, Skills } from './card.js';
import { Connect } from './connect.js';
import { Overview } from './overview.js';
import type { AgentProps } from './props.js';
import { RevisionList } from './revisions.js';

/** The event stream reports changes. Polling updates `lastProbe`, which causes no event. */
const REFRESH_INTERVAL_MS = 5000;

const TABS = [
  { path: '', label: 'Overview', View: Overview },
  { path: 'skills', label: 'Skills', View: Skills },
  { path: 'findings', label: 'Findings', View: AgentFindings },
  { path: 'revisions', label: 'Revisions', View: RevisionList },
  { path: 'card', label: 'Card', View: CardView },
  { path: 'connect', label: 'Connect', View: Connect },
];

export function AgentPage({ id, tab = '' }: { id: string; tab?: string }): VNode {
  const entry = useStore(fleet, ({ agents }) => agents.get(id));
  const detail = useResource<Detail>(`agents/${id}`, {
    pollIntervalMs: REFRESH_INTERVAL_MS,
    version: entry,
  });
  useTitle(id);
  if (detail.error?.status === 404) {
    return (
      <Empty icon="search" title="There is no such agent">
        <p>It has been removed, or you may not see it.</p>
        <Link to="" class="button">
          Back to the fleet
        </Link>
      </Empty>
    );
  }
  const { View = Overview } = TABS.find(({ path }) => path === tab) ?? {};
  return (
    <Loaded resource={detail}>
      {(agent) => (
        <>
          <header class="page-header">
            <div>
              <p class="crumbs muted small">
                <Link to="">Fleet</Link> / {agent.id}
              </p>
              <div class="title-row">
                <h1>{agent.name}</h1>
                <StatusBadge status={agent.status} />
                <TrustMark trust={agent.trust} />
              </div>
              <p class="muted description">{agent.description}</p>
            </div>
            <AgentActions agent={agent} reload={detail.reload} />
          </header>
          <Alerts agent={agent} />
          <Tabs
            label="About this agent"
            tabs={TABS.map(({ path, label, View: TabView }) => ({
              to: `agents/${id}/${path}`,
              label,
              count: path === 'findings' ? agent.findings?.length : undefined,
              isCurrent: TabView === View,
            }))}
          />
          <View agent={agent} reload={detail.reload} />
        </>
      )}
    </Loaded>
  );
}

/** Shown above every tab: an unhealthy or offline status, a pending approval, the last rejection. */
function Alerts({ agent }: { agent: Detail }): VNode {
  const { status, reason, since, suspension, lastHealthReason, lastRefusal, instances } = agent;
  const pendingCard = agent.heldCards?.find(({ isRejected }) => !isRejected);
  return (
    <>
      {status === 'unhealthy' && (
        <Notice tone="bad">
          <strong>
            Unhealthy for <RelativeTime at={since} suffix="" />: {describeReason(reason)}.
          </strong>{' '}
          {getProbeDetail(instances.find((instance) => instance.reason === reason)?.lastProbe)}
        </Notice>
      )}
      {status === 'offline' && (
        <Notice tone="warn">
          <strong>
            Offline for <RelativeTime at={since} suffix="" />: {describeReason(reason)}.
          </strong>{' '}
          {suspension?.reason}{' '}
          {agent.lastSeenAt && (
            <>
              Last seen <RelativeTime at={agent.lastSeenAt} />.{' '}
            </>
          )}
          {lastHealthReason && `Its health then: ${describeReason(lastHealthReason)}.`}
        </Notice>
      )}
      {pendingCard && status !== 'offline' && (
        <Notice tone="info">
          A new card has waited <RelativeTime at={pendingCard.since} suffix="" /> for an admin's
          approval.
        </Notice>
      )}
      {lastRefusal && (
        <Notice tone="warn">
          <strong>
            A registration was refused <RelativeTime at={lastRefusal.at} />.
          </strong>{' '}
          {lastRefusal.detail}
        </Notice>
      )}
    </>
  );
}

function AgentFindings({ agent: { findings } }: AgentProps): VNode {
  return (
    <Panel title="Findings">
      {findings ? (
        <Findings findings={findings} />
      ) : (
        <Empty icon="warning" title="Findings need the database, which is not available" />
      )}
    </Panel>
  );
}
