import { isObject, type Json } from '../cards/document.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Python's `json.dumps(value, sort_keys=True, separators=(',', ':'))`, which is not RFC 8785. */
export function toPythonJson(value: Json, isFloat: (integer: number) => boolean): string {
  if (typeof value === 'string') return toAsciiJsonString(value);
  if (typeof value === 'number') {
    return Number.isInteger(value) && !isFloat(value) ? String(value) : formatPythonFloat(value);
  }
  if (Array.isArray(value)) {
    return `[${value.map((item) => toPythonJson(item, isFloat)).join(',')}]`;
  }
  if (!isObject(value)) return String(value);
  const members = Object.entries(value)
    // UTF-8 bytes sort as code points do.
    .map(([key, item]) => ({ key, item, sortKey: Buffer.from(key).toString('latin1') }))
    .sort((a, b) => (a.sortKey < b.sortKey ? -1 : 1))
    .map(({ key, item }) => `${toAsciiJsonString(key)}:${toPythonJson(item, isFloat)}`);
  return `{${members.join(',')}}`;
}

/** Parsing loses the difference between `1` and `1.0`, so it is recovered from `source`. */
export function createFloatPredicate(source: string): (integer: number) => boolean {
  const floats = new Set<number>();
  for (const [token] of source.matchAll(STRING_OR_NUMBER)) {
    if (!token.startsWith('"') && /[.e]/i.test(token)) floats.add(Number(token));
  }
  return (integer) => floats.has(integer);
}

function toAsciiJsonString(text: string): string {
  return JSON.stringify(text).replace(
    /[^ -~]/g,
    (codeUnit) => `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function formatPythonFloat(value: number): string {
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e16)) {
    return value.toExponential().replace(/e(?<sign>[+-])(?<digit>\d)$/, 'e$<sign>0$<digit>');
  }
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
