import { forEachYielding } from '../../common/time-slice.js';
import type { AgentView } from '../../registry/agent-view.js';
import { applyRequiredScopes, listCandidates } from './enforcement.js';
import { canReject, getRejectionReason } from './rules.js';
import type { Rule, RuleReport } from './rules.schemas.js';
import { appliesToAgent, getAgentId, getNamespace } from '../../domain/agents/namespace.js';

const MAX_LISTED = 100;

interface AgentName {
  agent: string;
  namespace: string;
}

/** Reports which of `views` are excluded from discovery or hidden by `rule`, which need not be stored. */
export async function buildRuleReport(rule: Rule, allViews: AgentView[]): Promise<RuleReport> {
  const views = allViews.filter(({ agent }) => appliesToAgent(rule, agent.id));
  const report: RuleReport = { rule, violations: [], violationCount: 0 };
  if (rule.type === 'require-scope') {
    const hidden: AgentName[] = (report.hidden = []);
    await forEachYielding(views, ({ state }) => {
      const isHidden = applyRequiredScopes(state, [rule]).agent.requiredScopes.length > 0;
      if (isHidden && hidden.length < MAX_LISTED) hidden.push(toAgentName(state.agent.id));
    });
    report.hiddenAgents = hidden.map(({ agent }) => agent);
  }
  if (!canReject(rule)) return report;

  await forEachYielding(views, ({ state }) => {
    const reportedIds = new Set<string>();
    for (const [{ agentId, instanceId }, candidate] of listCandidates(state)) {
      const detail = getRejectionReason(rule, candidate);
      if (!detail || reportedIds.has(instanceId)) continue;
      reportedIds.add(instanceId);
      if (report.violationCount++ < MAX_LISTED)
        report.violations.push({ ...toAgentName(agentId), instance: instanceId, detail });
    }
  });
  return report;
}

function toAgentName(agentKey: string): AgentName {
  return { agent: getAgentId(agentKey), namespace: getNamespace(agentKey) };
}
