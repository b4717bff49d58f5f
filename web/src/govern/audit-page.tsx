import type { VNode } from 'preact';
import type { AuditEvent, AuditPage as Page } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { formatDate } from '../format.js';
import { Link, navigate, useRoute, withQuery } from '../router.js';
import { Badge, type Tone } from '../ui/badges.js';
import { Differences, type Difference } from '../ui/differences.js';
import { Disclosure } from '../ui/disclosure.js';
import { onSubmit } from '../ui/forms.js';
import { Empty, Loaded, PageHeader } from '../ui/page.js';

const FILTERS = {
  subject: 'Subject, such as an agent id',
  actor: 'Actor',
  action: 'Action, such as agent.deleted',
};

const TONE_BY_VERB: [RegExp, Tone][] = [
  [/\.(unhealthy|deleted|removed|rejected|suspended)$/, 'bad'],
  [/\.(unknown|expired)$/, 'warn'],
  [/\.(healthy|approved|resumed)$/, 'good'],
  [/\.(registered|created)$/, 'info'],
];

export function AuditPage(): VNode {
  const { query } = useRoute();
  const requestQuery = new URLSearchParams(
    [...query].filter(([name]) => name in FILTERS || name === 'cursor'),
  );
  const resource = useResource<Page>(`audit?${requestQuery.toString()}`);
  const filter = onSubmit((getField) => {
    navigate(
      withQuery({
        ...Object.fromEntries(Object.keys(FILTERS).map((name) => [name, getField(name)])),
        cursor: '',
      }),
    );
    resource.reload();
  });
  return (
    <>
      <PageHeader title="Audit trail" lead="Who changed what, and when. The newest is first." />
      <section class="panel" aria-label="Changes">
        <form class="toolbar" onSubmit={filter}>
          {Object.entries(FILTERS).map(([name, label]) => (
            <input
              key={`${name}=${query.get(name)}`}
              name={name}
              aria-label={label}
              placeholder={label}
              defaultValue={query.get(name) ?? ''}
            />
          ))}
          <button class="button">Show</button>
        </form>
        <Loaded resource={resource}>
          {({ events, next }) => (
            <>
              {events.length === 0 && (
                <Empty
                  icon="history"
                  title={next ? 'No match among these changes: try older ones' : 'No changes match'}
                />
              )}
              <ul class="rows audit">
                {events.map((event) => (
                  <Row key={event.id} {...event} />
                ))}
              </ul>
              {(next || query.has('cursor')) && (
                <div class="actions end panel-body">
                  {query.has('cursor') && (
                    <Link class="button" to={withQuery({ cursor: '' })}>
                      Newest
                    </Link>
                  )}
                  {next && (
                    <Link class="button" to={withQuery({ cursor: next })}>
                      Older
                    </Link>
                  )}
                </div>
              )}
            </>
          )}
        </Loaded>
      </section>
    </>
  );
}

function Row({ at, actor, action, kind, subject, changes }: AuditEvent): VNode {
  const [, tone = 'plain'] = TONE_BY_VERB.find(([verbs]) => verbs.test(action)) ?? [];
  const summary = (
    <span class="audit-line">
      <time class="muted" dateTime={at}>
        {formatDate(at)}
      </time>
      <span>
        <Badge tone={tone}>{action}</Badge>
      </span>
      <strong>{subject}</strong>
      <span class="muted">by {actor ?? 'Rollcall'}</span>
    </span>
  );
  return (
    <li>
      <Disclosure summary={summary}>
        <Differences differences={changes.flatMap(toDifferences)} />
        {kind === 'agent' && <Link to={`agents/${subject}`}>Open {subject}</Link>}
      </Disclosure>
    </li>
  );
}

function toDifferences({ record, before, after }: AuditEvent['changes'][number]): Difference[] {
  if (!before || !after)
    return [{ path: record, from: before ?? undefined, to: after ?? undefined }];
  return Object.keys({ ...before, ...after })
    .filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]))
    .map((name) => ({ path: `${record}.${name}`, from: before[name], to: after[name] }));
}
