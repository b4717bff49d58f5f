import type { ComponentChildren, VNode } from 'preact';
import type { Rule, SignerView, SourceView, WebhookView } from '../api/types.js';
import { formatDate, formatPlural } from '../format.js';
import { Badge, Chips, type Tone } from '../ui/badges.js';
import { Disclosure } from '../ui/disclosure.js';
import { PageHeader } from '../ui/page.js';
import type { Column } from '../ui/table.js';
import { RelativeTime } from '../ui/time.js';
import { describeRule } from './describe-rule.js';
import { ListPanel } from './list-panel.js';

const NAME_COLUMN: Column<{ name: string }> = {
  title: 'Name',
  class: 'col-name',
  cell: ({ name }) => name,
};

const SIGNER_COLUMNS: Column<SignerView>[] = [
  NAME_COLUMN,
  { title: 'Domains', cell: ({ domains }) => <Chips items={domains} /> },
  {
    title: 'Keys',
    cell: ({ keys }) => (
      <Chips
        items={keys.map(({ kid, expiresAt }) =>
          expiresAt ? `${kid}, until ${formatDate(expiresAt)}` : kid,
        )}
      />
    ),
  },
  {
    title: 'State',
    cell: ({ jwksUrl, fetchError }) =>
      fetchError ? (
        <State tone="bad" label="Cannot fetch keys">
          For <RelativeTime at={fetchError.since} suffix="" />. {fetchError.message}
        </State>
      ) : (
        <State tone="good" label={jwksUrl ? 'Keys are current' : 'Keys are pinned'}>
          {jwksUrl}
        </State>
      ),
  },
];

const RULE_COLUMNS: Column<Rule>[] = [
  NAME_COLUMN,
  { title: 'Type', class: 'col-type', cell: ({ type }) => <code>{type}</code> },
  { title: 'Effect', cell: describeRule },
];

const WEBHOOK_COLUMNS: Column<WebhookView>[] = [
  NAME_COLUMN,
  { title: 'URL', cell: ({ url }) => <code>{url}</code> },
  {
    title: 'Events',
    cell: ({ events, agents }) => (
      <>
        {events.length > 0 ? <Chips items={events} /> : 'All'}
        {agents.length > 0 && <p class="muted small">Of {agents.join(', ')}</p>}
      </>
    ),
  },
  {
    title: 'State',
    cell: ({ delivery: { state, backlog, failures, lastError, lastDeliveredAt } }) =>
      state === 'retrying' || state === 'disabled' ? (
        <State tone="bad" label={state === 'disabled' ? 'Disabled' : 'Retrying'}>
          {formatPlural(failures, 'failure')}, {formatPlural(backlog, 'change')} behind. {lastError}
        </State>
      ) : (
        <State tone="good" label={state === 'delivering' ? 'Delivering' : 'Up to date'}>
          {lastDeliveredAt && (
            <>
              Last delivered <RelativeTime at={lastDeliveredAt} />
            </>
          )}
        </State>
      ),
  },
];

const SOURCE_COLUMNS: Column<SourceView>[] = [
  NAME_COLUMN,
  {
    title: 'URL',
    cell: ({ url, type, interval }) => (
      <>
        <code>{url}</code>
        <p class="muted small">
          {type}, every {interval} s
        </p>
      </>
    ),
  },
  {
    title: 'Imported',
    cell: ({ owner, state: { agents, skipped } }) => (
      <>
        {formatPlural(agents, 'agent')}, owned by {owner}
        {skipped.length > 0 && (
          <Disclosure summary={`${skipped.length} skipped`}>
            {skipped.map(({ name, reason }, index) => (
              <p key={index} class="small">
                <strong>{name}:</strong> {reason}
              </p>
            ))}
          </Disclosure>
        )}
      </>
    ),
  },
  {
    title: 'State',
    cell: ({ state: { error, since } }) => (
      <State
        tone={error ? 'bad' : since ? 'good' : 'plain'}
        label={error ? 'Failing' : since ? 'In sync' : 'Not read yet'}
      >
        {error}{' '}
        {since && (
          <>
            Last changed <RelativeTime at={since} />
          </>
        )}
      </State>
    ),
  },
];

export function ConfigurationPage(): VNode {
  return (
    <>
      <PageHeader
        title="Configuration"
        lead="What the registry trusts, enforces, notifies and imports. Change these through the API."
      />
      <ListPanel
        title="Signers"
        name="signers"
        columns={SIGNER_COLUMNS}
        emptyText="No signer is enrolled, so no agent can be verified."
      />
      <ListPanel
        title="Rules"
        name="rules"
        columns={RULE_COLUMNS}
        emptyText="There are no rules: any writer may register any valid card."
      />
      <ListPanel
        title="Webhooks"
        name="webhooks"
        columns={WEBHOOK_COLUMNS}
        emptyText="No webhook is told of changes."
      />
      <ListPanel
        title="Sources"
        name="sources"
        columns={SOURCE_COLUMNS}
        emptyText="No agents are imported from another registry."
      />
    </>
  );
}

function State({
  tone,
  label,
  children,
}: {
  tone: Tone;
  label: string;
  children: ComponentChildren;
}): VNode {
  return (
    <>
      <Badge tone={tone}>{label}</Badge>
      <p class="muted small">{children}</p>
    </>
  );
}
