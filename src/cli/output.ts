import { Option } from 'commander';
import type { Warning } from '../common/problem.js';
import { truncate } from '../common/text.js';
import { DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';

const MAX_CELL_LENGTH = 80;
const MAX_WARNINGS_SHOWN = 3;
/** Characters that can move the cursor, change terminal colours or reverse the text direction. */
const CONTROL_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

export interface OutputOptions {
  json?: boolean;
}

/** Maps each column heading to the function that returns its cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

export function createJsonOption(): Option {
  return new Option('--json', 'print JSON, for scripts');
}

/** Prints `value` as JSON if `json` is set, and otherwise the result of `formatLines`. */
export function printOutput(
  { json }: OutputOptions,
  value: unknown,
  formatLines: () => string[],
): void {
  const lines = json ? [toJson(value)] : formatLines().map(replaceControlCharacters);
  if (lines.length > 0) console.log(lines.join('\n'));
}

/** Writes to standard error, so that piped output contains only results. */
export function printDiagnostic(text: string): void {
  console.error(replaceControlCharacters(text));
}

export function printWarnings(subject: string, warnings: Warning[]): void {
  for (const { path, message } of warnings.slice(0, MAX_WARNINGS_SHOWN)) {
    printDiagnostic(`warning: ${subject}: ${path}: ${message}`);
  }
  const omittedCount = warnings.length - MAX_WARNINGS_SHOWN;
  if (omittedCount > 0) printDiagnostic(`warning: ${subject}: and ${omittedCount} more.`);
}

export function formatTable<Row>(rows: readonly Row[], columns: Columns<Row>): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) =>
    Object.values(columns).map((cell) => String(cell(row) ?? '') || '-'),
  );
  return alignColumns([Object.keys(columns), ...cells]);
}

/** Returns a NAMESPACE column, or no column if no row is in a namespace other than the default. */
export function getNamespaceColumn<Row extends { namespace?: string }>(
  rows: readonly Row[],
): Columns<Row> {
  const isNeeded = rows.some(
    ({ namespace = DEFAULT_NAMESPACE }) => namespace !== DEFAULT_NAMESPACE,
  );
  return isNeeded ? { NAMESPACE: ({ namespace }) => namespace } : {};
}

/** One line for each field that has a value. */
export function formatFields(fields: Record<string, string | undefined>): string[] {
  return alignColumns(
    Object.entries(fields).flatMap(([label, value]) => (value ? [[label, value]] : [])),
  );
}

/** A cell longer than MAX_CELL_LENGTH misaligns its own row instead of widening the column. */
export function alignColumns(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, { length }] of row.entries()) {
      widths[column] = Math.max(widths[column] ?? 0, Math.min(length, MAX_CELL_LENGTH));
    }
  }
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

export function formatList(items: string[]): string {
  return truncate(items.join(', '), MAX_CELL_LENGTH);
}

export function replaceControlCharacters(text: string): string {
  return text.replace(CONTROL_CHARACTERS, ' ');
}

/** JSON.stringify escapes only the first 32 control characters. */
export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(
    CONTROL_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
