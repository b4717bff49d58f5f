import { isDeepStrictEqual } from 'node:util';
import { Command } from 'commander';
import { deduplicate } from '../common/collections.js';
import type { AuditEvent } from '../events/audit/audit-event.js';
import type { AuditPage } from '../events/audit/audit.schemas.js';
import { parseUnsignedInteger } from './options.js';
import {
  createJsonOption,
  formatList,
  formatTable,
  getNamespaceColumn,
  printDiagnostic,
  printOutput,
  type OutputOptions,
} from './output.js';
import { getClient } from './registry.js';

const MAX_PAGE_SIZE = 500;

type AuditQuery = Partial<
  Record<'subject' | 'kind' | 'actor' | 'action' | 'since' | 'until' | 'cursor', string>
> & { limit: number };

export function auditCommand(): Command {
  return new Command('audit')
    .description('list who changed what, the newest first; a team sees its own agents')
    .option('--subject <id>', 'the id of an agent, a client and so on')
    .option('--kind <kind>', 'what the subject is: agent, client, rule and so on')
    .option('--actor <id>', 'who made the change')
    .option('--action <action>', 'such as agent.deleted')
    .option('--since <time>', 'such as 2030-01-31T12:00:00Z')
    .option('--until <time>', 'in the same format')
    .option('--limit <number>', 'maximum number of events', parseUnsignedInteger, 50)
    .option('--cursor <cursor>', 'continue after an earlier result')
    .addOption(createJsonOption())
    .action(printEvents);
}

async function printEvents({ json, ...query }: AuditQuery & OutputOptions): Promise<void> {
  const { events, next } = await fetchEvents(query);
  printOutput({ json }, events, () =>
    formatTable(events, {
      TIME: ({ at }) => at,
      ACTOR: ({ actor }) => actor ?? '(system)',
      ACTION: ({ action }) => action,
      ...getNamespaceColumn(events),
      SUBJECT: ({ subject }) => subject,
      CHANGED: (event) => formatList(listChangedFields(event)),
    }),
  );
  if (next) printDiagnostic(`For older events, raise --limit or add --cursor ${next}`);
  else if (events.length === 0 && !json) printDiagnostic('No event matches.');
}

/** Reads pages until it has `limit` events, or there are no more. */
async function fetchEvents({ limit, cursor, ...filter }: AuditQuery): Promise<AuditPage> {
  const page = await getClient().request<AuditPage>('GET', '/audit', {
    query: { ...filter, cursor, limit: Math.min(limit, MAX_PAGE_SIZE) },
  });
  const remainingCount = limit - page.events.length;
  if (!page.next || remainingCount <= 0) return page;
  const { events, next } = await fetchEvents({
    ...filter,
    cursor: page.next,
    limit: remainingCount,
  });
  return { events: page.events.concat(events), next };
}

/** Omits records that were created or deleted, all of whose fields differ. */
function listChangedFields({ changes }: AuditEvent): string[] {
  return deduplicate(
    changes.flatMap(({ before, after }) =>
      before && after
        ? Object.keys({ ...before, ...after }).filter(
            (field) => !isDeepStrictEqual(before[field], after[field]),
          )
        : [],
    ),
  );
}
