import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AgentHealth, Detail } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { usePermissions } from '../auth/session.js';
import { capitalise, formatDate, formatPlural } from '../format.js';
import { Link } from '../router.js';
import { CapabilityLinks, Chips, TrustMark } from '../ui/badges.js';
import { Empty, DescriptionList, Panel } from '../ui/page.js';
import { isProbed } from './actions.js';
import { DiagnosisNotice, InstancePanel } from './instance.js';
import type { AgentProps } from './props.js';

const INSTANCE_PAGE_SIZE = 20;
const MAX_CAPABILITIES = 30;

export function Overview({ agent, reload }: AgentProps): VNode {
  const [limit, setLimit] = useState(INSTANCE_PAGE_SIZE);
  const health = useResource<AgentHealth>(
    agent.instances.some(isProbed) ? `agents/${agent.id}/health` : undefined,
    { version: agent },
  );
  const instances = agent.instances.toSorted(
    (a, b) => Number(b.status === 'unhealthy') - Number(a.status === 'unhealthy'),
  );
  return (
    <div class="columns">
      <div class="stack">
        {instances.slice(0, limit).map((instance) => (
          <InstancePanel
            key={instance.id}
            agent={agent}
            reload={reload}
            instance={instance}
            health={health.data?.instances.find(({ id }) => id === instance.id)}
          />
        ))}
        {instances.length > limit && (
          <button class="button" onClick={() => setLimit(limit + INSTANCE_PAGE_SIZE)}>
            Show more of the {formatPlural(instances.length, 'instance')}
          </button>
        )}
        {instances.length === 0 && agent.diagnosis && <DiagnosisNotice {...agent.diagnosis} />}
        {instances.length === 0 && (
          <div class="panel">
            <Empty icon="offline" title="No instances">
              <p>The agent keeps its id, its last card and its history while it is offline.</p>
            </Empty>
          </div>
        )}
      </div>
      <div class="stack">
        <Signature agent={agent} />
        <Details agent={agent} />
      </div>
    </div>
  );
}

function Signature({ agent }: { agent: Detail }): VNode {
  const { signature, trustReason } = agent.instances[0] ?? {};
  const uncovered = signature?.uncovered ?? [];
  return (
    <Panel title="Signature" aside={<TrustMark trust={agent.trust} />}>
      <div class="panel-body stack">
        <p>{trustReason ?? 'This is the trust of its last card.'}</p>
        {signature && (
          <DescriptionList
            items={{
              Signer: signature.signer,
              Key: <code>{signature.kid}</code>,
              Form: signature.form,
              Uncovered: uncovered.length > 0 ? <Chips items={uncovered} /> : 'Nothing',
            }}
          />
        )}
        {agent.requiresSignature && <p class="muted small">This agent takes only signed cards.</p>}
      </div>
    </Panel>
  );
}

function Details({ agent }: { agent: Detail }): VNode {
  const { hasScope } = usePermissions();
  const renderChips = (items: string[]): VNode | false =>
    items.length > 0 && <Chips items={items} />;
  const omittedCount = agent.capabilities.length - MAX_CAPABILITIES;
  return (
    <Panel
      title="Details"
      aside={hasScope('admin') && <Link to={`audit?subject=${agent.id}`}>Audit trail</Link>}
    >
      <div class="panel-body">
        <DescriptionList
          items={{
            Owner: <Link to={`?owner=${encodeURIComponent(agent.owner)}`}>{agent.owner}</Link>,
            'Imported from': agent.origin?.source,
            Version: agent.version,
            Provider: agent.provider,
            Visibility: capitalise(agent.visibility),
            'Open to': renderChips(agent.scopes),
            Requires: renderChips(agent.requiredScopes),
            Registered: formatDate(agent.createdAt),
            Capabilities: agent.capabilities.length > 0 && (
              <>
                <CapabilityLinks names={agent.capabilities.slice(0, MAX_CAPABILITIES)} />
                {omittedCount > 0 && ` and ${omittedCount} more`}
              </>
            ),
            Features: renderChips(agent.features),
            Accepts: renderChips(agent.inputModes),
            Produces: renderChips(agent.outputModes),
          }}
        />
      </div>
    </Panel>
  );
}
