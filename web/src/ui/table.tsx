import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Rows are rendered in blocks, so that most scroll events cause no render. */
const ROWS_PER_BLOCK = 10;

export interface Column<Row> {
  title: string;
  class?: string;
  cell: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
}

function Head<Row>({ columns }: { columns: Column<Row>[] }): VNode {
  return (
    <thead>
      <tr>
        {columns.map((column) => (
          <th key={column.title} scope="col" class={column.class}>
            {column.title}
          </th>
        ))}
      </tr>
    </thead>
  );
}

function renderCells<Row>(columns: Column<Row>[], row: Row): VNode[] {
  return columns.map((column) => (
    <td key={column.title} class={column.class} data-title={column.title}>
      {column.cell(row)}
    </td>
  ));
}

/** For a few hundred rows at most. In a narrow window, each row stacks its cells. */
export function Table<Row>({ label, columns, rows }: TableProps<Row>): VNode {
  return (
    <table class="table stacking" aria-label={label}>
      <Head columns={columns} />
      <tbody>
        {rows.map((row, index) => (
          <tr key={index}>{renderCells(columns, row)}</tr>
        ))}
      </tbody>
    </table>
  );
}

interface VirtualTableProps<Row> extends TableProps<Row> {
  rowHeight: number;
  getKey: (row: Row) => string;
  getClass: (row: Row) => string;
  /** Called with the keys of the rendered rows. */
  onRendered?: (keys: string[]) => void;
}

/** Renders only the rows near the viewport, so that the cost is independent of the row count. */
export function VirtualTable<Row>({
  label,
  columns,
  rows,
  rowHeight,
  getKey,
  getClass,
  onRendered,
}: VirtualTableProps<Row>): VNode {
  const container = useRef<HTMLDivElement>(null);
  const [topBlock, setTopBlock] = useState(0);
  const [windowHeight, setWindowHeight] = useState(innerHeight);
  const blockHeight = rowHeight * ROWS_PER_BLOCK;

  useLayoutEffect(() => {
    const measureViewport = (): void => {
      setTopBlock(Math.floor(-(container.current?.getBoundingClientRect().top ?? 0) / blockHeight));
      setWindowHeight(innerHeight);
    };
    const listenerController = new AbortController();
    for (const event of ['scroll', 'resize'])
      addEventListener(event, measureViewport, { signal: listenerController.signal });
    measureViewport();
    return () => listenerController.abort();
  }, [blockHeight]);

  const start = Math.min(Math.max(topBlock - 1, 0) * ROWS_PER_BLOCK, rows.length);
  const renderedRows = rows.slice(
    start,
    start + (Math.ceil(windowHeight / blockHeight) + 3) * ROWS_PER_BLOCK,
  );
  const keys = renderedRows.map(getKey);
  useLayoutEffect(() => onRendered?.(keys), [keys.join()]);

  const spacerStyle = {
    paddingTop: `${start * rowHeight}px`,
    paddingBottom: `${(rows.length - start - renderedRows.length) * rowHeight}px`,
  };
  return (
    <div ref={container} class="long-table" style={spacerStyle}>
      <table class="table" aria-label={label} aria-rowcount={rows.length + 1}>
        <Head columns={columns} />
        <tbody>
          {renderedRows.map((row, index) => (
            <tr
              key={getKey(row)}
              class={getClass(row)}
              style={{ height: `${rowHeight}px` }}
              aria-rowindex={start + index + 2}
            >
              {renderCells(columns, row)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
