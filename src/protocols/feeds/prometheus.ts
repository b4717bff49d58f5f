// Prometheus HTTP service discovery: https://prometheus.io/docs/prometheus/latest/http_sd/
import { z } from 'zod';
import { compareText } from '../../common/text.js';
import type { AgentRecord } from '../../domain/agents/agent.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';
import { getHostAndPort, toEndpointUrl } from '../../domain/cards/urls.js';
import type { InstanceView } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';

const targetGroupSchema = z.object({
  targets: z.array(z.string()),
  labels: z.record(z.string(), z.string()),
});

export const prometheusFeedSchema = z.array(targetGroupSchema);

/** One target group for each matching instance. */
export function* renderPrometheusFeed(listMatches: () => Iterable<Match>): Generator<string> {
  let separator = '';
  yield '[';
  for (const { view, instances } of listMatches()) {
    for (const instance of instances) {
      yield separator + JSON.stringify(buildTargetGroup(view.agent, instance));
      separator = ',';
    }
  }
  yield ']';
}

/** A registrant's text appears only in `__meta_` labels, which do not affect a scrape. */
function buildTargetGroup(
  agent: AgentRecord,
  { record, card, status, trust }: InstanceView,
): z.infer<typeof targetGroupSchema> {
  const url = toEndpointUrl(record.url);
  const labels: Record<string, string> = {
    __scheme__: url.protocol === 'https:' ? 'https' : 'http',
    rollcall_agent: getAgentId(agent.id),
    rollcall_namespace: getNamespace(agent.id),
    __meta_rollcall_owner: agent.owner,
    __meta_rollcall_instance: record.id,
    __meta_rollcall_path: url.pathname,
    __meta_rollcall_version: card.profile.version,
    __meta_rollcall_status: status,
    __meta_rollcall_trust: trust,
  };
  // Sorted, because `a.b` and `a-b` map to one name, and every replica must choose the same value.
  for (const [name, value] of Object.entries(record.labels).sort(([a], [b]) => compareText(a, b)))
    labels[`__meta_rollcall_label_${name.replace(/\W/g, '_')}`] ??= value;
  return { targets: [`${url.hostname}:${getHostAndPort(url).port}`], labels };
}
