import type { VNode } from 'preact';
import { useResource } from '../api/use-resource.js';
import { Loaded, Panel } from '../ui/page.js';
import { Table, type Column } from '../ui/table.js';

const REFRESH_INTERVAL_MS = 10_000;

interface Props<Name extends string, Row> {
  title: string;
  /** The route, and the response member that contains the list. */
  name: Name;
  columns: Column<Row>[];
  emptyText: string;
}

export function ListPanel<Name extends string, Row>({
  title,
  name,
  columns,
  emptyText,
}: Props<Name, Row>): VNode {
  const resource = useResource<Record<Name, Row[]>>(name, { pollIntervalMs: REFRESH_INTERVAL_MS });
  return (
    <Panel title={title} aside={<code class="muted">/{name}</code>}>
      <Loaded resource={resource}>
        {({ [name]: rows }) =>
          rows.length > 0 ? (
            <Table label={title} columns={columns} rows={rows} />
          ) : (
            <p class="panel-body muted">{emptyText}</p>
          )
        }
      </Loaded>
    </Panel>
  );
}
