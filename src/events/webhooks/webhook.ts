import { createHmac, randomBytes } from 'node:crypto';
import type { Change } from '../../platform/change-log/change.js';
import { describeSubject } from '../audit/audit-event.js';

const SECRET_PREFIX = 'whsec_';
const INITIAL_RETRY_DELAY_SECONDS = 1;
const MAX_RETRY_DELAY_SECONDS = 300;
const RETRY_JITTER_FRACTION = 0.1;
const ALERT_PREFIX = 'capability.';

export const WEBHOOK_FORMATS = ['standard', 'slack'] as const;

export interface Webhook {
  id: string;
  /** If set, only the changes of this namespace match, and those of the log itself. */
  namespace?: string;
  /** Actions, or patterns such as `instance.*`. An empty list matches all actions but alerts. */
  events: string[];
  /** Agent ids, without their namespace. An empty list matches all agents, and changes to other resources. */
  agents: string[];
  /** If not empty, only changes to these owners' agents match, and alerts about those agents. */
  owners?: string[];
  /** Defaults to `standard`. */
  format?: (typeof WEBHOOK_FORMATS)[number];
  /** Set when the receiver responds with 410. Any update clears it. */
  isDisabled?: true;
  /** Only changes with a higher `seq` are delivered. */
  startSeq: number;
  /** The URL is a secret because its path is often the receiver's only credential. */
  secrets: { url: string; key: string };
}

export function generateSigningKey(): string {
  return SECRET_PREFIX + randomBytes(32).toString('base64');
}

/** Alerts are opt-in, so a pattern such as `*` does not match them. */
export function matchesActionPattern(pattern: string, action: string): boolean {
  if (action.startsWith(ALERT_PREFIX) && !pattern.startsWith(ALERT_PREFIX)) return false;
  return pattern.endsWith('*') ? action.startsWith(pattern.slice(0, -1)) : action === pattern;
}

export function subscribesToAlerts({ events }: Webhook): boolean {
  return events.some((pattern) => pattern.startsWith(ALERT_PREFIX));
}

/** Applies every filter except `owners`, which `findOwnedSeqs` applies. */
export function isSubscribed({ events, agents, namespace }: Webhook, change: Change): boolean {
  const { action, kind } = change;
  const { subject, namespace: changedNamespace } = describeSubject(change);
  return (
    (namespace === undefined || namespace === changedNamespace || kind === 'log') &&
    (events.length > 0 ? events : ['*']).some((pattern) => matchesActionPattern(pattern, action)) &&
    (agents.length === 0 ||
      ((kind === 'agent' || kind === 'capability') && agents.includes(subject)))
  );
}

/** The headers of the Standard Webhooks specification. */
export function buildSignatureHeaders(
  key: string,
  id: string,
  body: string,
  nowMs: number,
): Record<string, string> {
  const timestamp = String(Math.floor(nowMs / 1000));
  const signature = createHmac('sha256', Buffer.from(key.slice(SECRET_PREFIX.length), 'base64'))
    .update(`${id}.${timestamp}.${body}`)
    .digest('base64');
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  };
}

/** Exponential backoff with jitter, and at least the receiver's `retryAfterSeconds`. */
export function getRetryDelaySeconds(failureCount: number, retryAfterSeconds = 0): number {
  const backoffSeconds = Math.min(
    INITIAL_RETRY_DELAY_SECONDS * 2 ** (failureCount - 1),
    MAX_RETRY_DELAY_SECONDS,
  );
  return Math.max(backoffSeconds * (1 - RETRY_JITTER_FRACTION * Math.random()), retryAfterSeconds);
}
