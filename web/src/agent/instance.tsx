import type { VNode } from 'preact';
import type { InstanceDetail, InstanceHealth } from '../api/types.js';
import { formatPercentage } from '../format.js';
import { getProbeDetail, describeReason } from '../reasons.js';
import { Chips, StatusBadge, TrustMark } from '../ui/badges.js';
import { DescriptionList, Notice } from '../ui/page.js';
import { RelativeTime } from '../ui/time.js';
import { InstanceActions, isProbed } from './actions.js';
import { LatencyChart, UptimeChart } from './charts.js';
import type { AgentProps } from './props.js';

interface Props extends AgentProps {
  instance: InstanceDetail;
  health?: InstanceHealth;
}

export function DiagnosisNotice({
  cause,
  address,
  fix,
}: NonNullable<InstanceDetail['diagnosis']>): VNode {
  return (
    <Notice tone="info">
      {cause} {address && <code>{address}</code>} {fix}
    </Notice>
  );
}

export function InstancePanel({ health, ...props }: Props): VNode {
  const { instance, agent } = props;
  const { url, status, reason, since, lastProbe, probe, refreshError, uptime } = instance;
  const labels = Object.entries(instance.labels).map((label) => label.join('='));
  const probeName = typeof probe === 'string' ? probe : `GET ${probe.http}`;
  return (
    <section class="panel instance">
      <header class="panel-header">
        <div>
          <div class="title-row">
            <h2 class="mono">{url}</h2>
            <StatusBadge status={status} />
          </div>
          <p class="muted small">
            {describeReason(reason)}, for <RelativeTime at={since} suffix="" />
          </p>
        </div>
        <InstanceActions {...props} />
      </header>
      <div class="panel-body stack">
        {instance.violation && <Notice tone="warn">{instance.violation.message}</Notice>}
        {lastProbe && !lastProbe.passed && (
          <Notice tone="warn">
            <strong>
              The last probe failed <RelativeTime at={lastProbe.at} />:{' '}
              {describeReason(lastProbe.reason)}.
            </strong>{' '}
            {getProbeDetail(lastProbe)}
          </Notice>
        )}
        {instance.diagnosis && <DiagnosisNotice {...instance.diagnosis} />}
        {refreshError && (
          <Notice tone="warn">
            <strong>
              Its card could not be fetched for <RelativeTime at={refreshError.since} suffix="" />.
            </strong>{' '}
            {refreshError.message}
          </Notice>
        )}
        {health && (
          <div class="charts">
            <LatencyChart recent={health.recent} />
            <UptimeChart
              hours={health.hours}
              summaryValue={uptime === undefined ? '–' : formatPercentage(uptime)}
            />
          </div>
        )}
        <div class="spread">
          <DescriptionList
            items={{
              Protocol: `${instance.binding} ${instance.protocolVersion}`,
              Tenant: instance.tenant,
              Probe: isProbed(instance)
                ? `${probeName}, every ${instance.probeInterval} s`
                : probeName,
              'Last probe': lastProbe && <RelativeTime at={lastProbe.at} />,
              Leases:
                instance.permanent && instance.leases === 1 ? 'Permanent' : String(instance.leases),
              'Priority, weight': `${instance.priority}, ${instance.weight}`,
              Trust: instance.trust !== agent.trust && (
                <span title={instance.trustReason}>
                  <TrustMark trust={instance.trust} />
                </span>
              ),
              Labels: labels.length > 0 && <Chips items={labels} />,
            }}
          />
        </div>
      </div>
    </section>
  );
}
