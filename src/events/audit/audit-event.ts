import { z } from 'zod';
import type { CardRecord } from '../../domain/agents/agent.js';
import { redactUrlsInJson } from '../../common/redact-urls.js';
import type { Change } from '../../platform/change-log/change.js';
import { formatPosition } from '../../platform/change-log/read.js';
import { timestampSchema } from '../../registry/entry.js';
import { pickRecordFields } from './record-fields.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';

const recordStateSchema = z.looseObject({}).nullable();

export const auditEventSchema = z
  .object({
    id: z.string(),
    seq: z.int(),
    at: timestampSchema,
    actor: z.string().nullable().describe('Null for a change made by Rollcall itself.'),
    action: z.string(),
    kind: z.string().describe('What `subject` is the id of: agent, client, webhook and so on.'),
    subject: z.string(),
    namespace: z
      .string()
      .optional()
      .describe('Set if the subject is an agent, or belongs to one namespace.'),
    changes: z.array(
      z.object({ record: z.string(), before: recordStateSchema, after: recordStateSchema }),
    ),
  })
  .meta({ id: 'AuditEvent' });

export type AuditEvent = z.infer<typeof auditEventSchema>;

/** Maps `change` to its representation in the audit trail and in webhooks. */
export function toAuditEvent(change: Change): AuditEvent {
  const { seq, at, actor, action, kind, edits } = change;
  const changes = edits.map(({ table, before, after }) => {
    const record = table === 'resources' ? kind : table.replace(/s$/, '');
    return {
      record,
      before: before && toAuditRecord(record, before),
      after: after && toAuditRecord(record, after),
    };
  });
  return {
    id: formatPosition(change),
    seq,
    at,
    actor,
    action,
    kind,
    ...describeSubject(change),
    changes,
  };
}

export function describeSubject({
  kind,
  subject,
  edits,
}: Change): Pick<AuditEvent, 'subject' | 'namespace'> {
  if (kind === 'agent') return { subject: getAgentId(subject), namespace: getNamespace(subject) };
  if (kind === 'namespace') return { subject, namespace: subject };
  const resource = (edits[0]?.after ?? edits[0]?.before) as { namespace?: string } | undefined;
  return { subject, namespace: resource?.namespace };
}

/** The log must store complete records for replicas to apply, so they are redacted on read. */
function toAuditRecord(kind: string, stored: object): Record<string, unknown> {
  const record = kind === 'card' ? { ...stored, ...(stored as CardRecord).profile } : stored;
  const fields = redactUrlsInJson(pickRecordFields(kind, record)) as Record<string, unknown>;
  const keyField = kind === 'agent' ? 'id' : 'agentId';
  if (typeof fields[keyField] === 'string') fields[keyField] = getAgentId(fields[keyField]);
  return fields;
}
