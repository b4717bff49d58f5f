// The body for a Slack incoming webhook. Text from a card or a caller appears only in `plain_text`
// blocks, in which Slack interprets no mention, link or markup.
import { toPrintable, truncate } from '../../common/text.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import type { AuditEvent } from '../audit/audit-event.js';

const MAX_LISTED_ITEMS = 10;
const MAX_HEADLINE_ITEMS = 3;
const MAX_LINE_LENGTH = 250;
/** Slack rejects a section of over 3,000 characters. */
const MAX_SECTION_LENGTH = 2900;
/** The fields that identify a record of an ordinary event, or that explain its state. */
const SUMMARY_FIELDS = ['name', 'version', 'url', 'health', 'reason'];

type Fields = Record<string, unknown>;
type Detail = [label: string, value: unknown];

interface Summary {
  headline: string;
  details: Detail[];
}

export interface SlackMessage {
  /** For notifications, and for receivers that ignore `blocks`. It has no card text. */
  text: string;
  mrkdwn: false;
  unfurl_links: false;
  blocks: object[];
}

export function buildSlackMessage(event: AuditEvent, publicUrl: string): SlackMessage {
  const { headline, details } =
    event.kind === 'capability' ? summariseAlert(event) : summariseChange(event);
  const lines = [...details, ['Time', event.at] satisfies Detail]
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([label, value]) => `${label}: ${toInertText(formatValue(value))}`);
  const text = toInertText(headline);
  const link = `<${getDashboardUrl(event, publicUrl)}|Open in Rollcall>`;
  return {
    text,
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      buildPlainSection(text),
      buildPlainSection(lines.join('\n')),
      { type: 'context', elements: [{ type: 'mrkdwn', text: link, verbatim: true }] },
    ],
  };
}

function summariseAlert({ action, subject, namespace, changes }: AuditEvent): Summary {
  const alert = changes[0]?.after ?? {};
  const capabilities = alert.capabilities as string[];
  const names = formatList(capabilities, MAX_HEADLINE_ITEMS) + formatNamespace(namespace);
  const isOutage = action === 'capability.unavailable';
  return {
    headline: isOutage ? `🔴 No healthy agent for ${names}` : `🟢 Available again: ${names}`,
    details: [
      isOutage ? ['Last provider', subject] : ['Provided by', alert.providers],
      ['Owner', isOutage ? alert.owner : undefined],
      ['Reason', alert.reason],
      ['Message', alert.message],
      ['Endpoint', alert.url],
      ['Capabilities', capabilities.length > MAX_HEADLINE_ITEMS ? capabilities : undefined],
    ],
  };
}

function summariseChange({ action, subject, namespace, actor, changes }: AuditEvent): Summary {
  const details = changes
    .slice(0, MAX_LISTED_ITEMS)
    .map(({ record, before, after }): Detail => [record, describeRecordChange(before, after)]);
  if (changes.length > MAX_LISTED_ITEMS)
    details.push(['Other records', changes.length - MAX_LISTED_ITEMS]);
  return {
    headline: `${action}${subject && `: ${subject}`}${formatNamespace(namespace)}`,
    details: [['By', actor ?? 'Rollcall'], ...details],
  };
}

function describeRecordChange(before: Fields | null, after: Fields | null): string {
  const record = after ?? before ?? {};
  const formatField = (name: string): string => `${name} ${formatValue(record[name])}`;
  if (!before || !after) {
    const fields = SUMMARY_FIELDS.filter((name) => name in record).map(formatField);
    return [after ? 'added' : 'removed', ...fields].join(', ');
  }
  const differences = Object.keys({ ...before, ...after })
    .map((name) => [name, formatValue(before[name]), formatValue(after[name])])
    .filter(([name, oldValue, newValue]) => name !== 'since' && oldValue !== newValue)
    .map(([name, oldValue, newValue]) => `${name} ${oldValue} → ${newValue}`);
  return [...differences, ...('url' in record ? [formatField('url')] : [])].join(', ') || 'changed';
}

function formatValue(value: unknown): string {
  if (value === undefined || value === null) return 'none';
  if (Array.isArray(value)) return formatList(value.map(formatValue), MAX_LISTED_ITEMS) || 'none';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function formatList(items: string[], maxCount: number): string {
  const omittedCount = items.length - maxCount;
  return (
    items.slice(0, maxCount).join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '')
  );
}

function formatNamespace(namespace = DEFAULT_NAMESPACE): string {
  return namespace === DEFAULT_NAMESPACE ? '' : ` in ${namespace}`;
}

/**
 * Returns one line without the delimiters of Slack's mentions and links, and without direction
 * overrides. A word joiner after `@` prevents a mention in receivers that imitate Slack.
 */
function toInertText(text: string): string {
  return truncate(toPrintable(text), MAX_LINE_LENGTH)
    .replace(/[\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, ' ')
    .replaceAll('<', '‹')
    .replaceAll('>', '›')
    .replaceAll('@', '@\u2060');
}

function buildPlainSection(text: string): object {
  return {
    type: 'section',
    text: { type: 'plain_text', text: truncate(text, MAX_SECTION_LENGTH), emoji: false },
  };
}

function getDashboardUrl(event: AuditEvent, publicUrl: string): string {
  const { kind, action, subject, namespace = DEFAULT_NAMESPACE, changes } = event;
  const isDeleted = action === 'agent.deleted' || changes[0]?.after?.reason === 'agent_deleted';
  if (isDeleted || (kind !== 'agent' && kind !== 'capability')) return `${publicUrl}/ui/audit`;
  const query = namespace === DEFAULT_NAMESPACE ? '' : `?namespace=${namespace}`;
  return `${publicUrl}/ui/agents/${subject}${query}`;
}
