import { type Deregistration } from '../domain/agents/agent.js';
import { getProbeUrl, REPORTED_UNHEALTHY } from '../domain/agents/health.js';
import { getInstanceLeases } from '../domain/agents/lease-index.js';
import type { AgentView, InstanceView } from '../registry/agent-view.js';
import { getOfflineReason } from '../registry/entry.js';
import type { Diagnosis, LastProbe } from './health.schemas.js';
import { explainReason } from './reason-table.js';

export interface DiagnosisContext {
  view: AgentView;
  /** Only the owner and admins see text from the agent, and addresses that discovery omits. */
  isManager: boolean;
  /** Of the instance. For an agent, of its best instance, or of its last if it is offline. */
  lastProbe?: LastProbe;
}

/** Explains the status of the agent's best instance, or why the agent is offline. */
export function diagnoseAgent(context: DiagnosisContext): Diagnosis | undefined {
  const { view, isManager } = context;
  const [bestInstance] = view.instances;
  if (bestInstance) return diagnoseInstance(bestInstance, context);

  const { reason } = getOfflineReason(view);
  const { departure } = view.agent;
  const address = departure?.lastUrl ?? view.state.instances[0]?.url;
  return buildDiagnosis(
    reason,
    isManager ? address : undefined,
    departure?.reason === reason ? describeLastState(departure, context) : [],
  );
}

export function diagnoseInstance(
  instance: InstanceView,
  { view, isManager, lastProbe }: DiagnosisContext,
): Diagnosis | undefined {
  const { record, lease, probe } = instance;
  const reason = lease.violation ? 'rule_violation' : instance.reason;
  if (!explainReason(reason)) return undefined;
  if (!isManager) return buildDiagnosis(reason, record.url, []);

  if (reason === REPORTED_UNHEALTHY.reason) {
    const reporter = getInstanceLeases(view.state, record.id).find(({ report }) => report?.message);
    return buildDiagnosis(reason, record.url, describeReport(reporter?.report?.message));
  }
  if (lastProbe?.reason !== reason) return buildDiagnosis(reason, record.url, []);
  // The message of a failed card check has the card's URL.
  const isProbeUrlAtFault = probe !== 'a2a' && !['wrong_agent', 'card_not_found'].includes(reason);
  const probeUrl = isProbeUrlAtFault ? getProbeUrl(probe, record.url, lease.cardUrl) : undefined;
  return buildDiagnosis(reason, probeUrl?.href ?? record.url, [describeProbe(lastProbe)]);
}

function buildDiagnosis(
  reason: string,
  address: string | undefined,
  details: string[],
): Diagnosis | undefined {
  const explanation = explainReason(reason);
  if (!explanation) return undefined;
  return { cause: [explanation.cause, ...details].join(' '), address, fix: explanation.fix };
}

function describeLastState(
  { lastSeenAt, lastHealthReason, lastReport }: Deregistration,
  { isManager, lastProbe }: DiagnosisContext,
): string[] {
  const lastReason = lastHealthReason ? `, and its last health reason was ${lastHealthReason}` : '';
  return [
    `It was last seen at ${lastSeenAt}${lastReason}.`,
    ...(isManager ? describeReport(lastReport) : []),
    ...(lastProbe ? [describeProbe(lastProbe)] : []),
  ];
}

function describeReport(message: string | undefined): string[] {
  return message ? [`It reported: ${JSON.stringify(message)}.`] : [];
}

function describeProbe({ at, passed, reason, message }: LastProbe): string {
  const detail = (message ?? reason).replace(/\.?$/, '.');
  return `The last probe, at ${at}, ${passed ? 'passed' : 'failed'}: ${detail}`;
}
