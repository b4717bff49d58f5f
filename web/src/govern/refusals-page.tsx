import type { VNode } from 'preact';
import type { Refusal } from '../api/types.js';
import { PageHeader } from '../ui/page.js';
import type { Column } from '../ui/table.js';
import { RelativeTime } from '../ui/time.js';
import { ListPanel } from './list-panel.js';

const COLUMNS: Column<Refusal>[] = [
  { title: 'Agent', class: 'col-name', cell: ({ agent }) => agent ?? 'Not known' },
  { title: 'When', class: 'col-count', cell: ({ at }) => <RelativeTime at={at} /> },
  { title: 'Caller', class: 'col-coverage', cell: ({ caller }) => caller },
  {
    title: 'Why',
    cell: ({ code, detail }) => (
      <>
        {detail}
        <p class="muted mono">{code}</p>
      </>
    ),
  },
];

export function RefusalsPage(): VNode {
  return (
    <>
      <PageHeader
        title="Refusals"
        lead="If an agent is missing from the fleet, its last refused registration may say why."
      />
      <ListPanel
        title="The last seven days"
        name="refusals"
        columns={COLUMNS}
        emptyText="No registration has been refused."
      />
    </>
  );
}
