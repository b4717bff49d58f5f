import { hash } from 'node:crypto';

const MAX_QUOTED_LENGTH = 120;
const MAX_MESSAGE_LENGTH = 1000;

export function truncate(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).toWellFormed()}…`;
}

/** Returns a string that, unlike a V8 sliced string, does not retain the one that it is part of. */
export function copyString(text: string): string {
  return JSON.parse(JSON.stringify(text)) as string;
}

/** Truncates untrusted `text` and escapes its control characters, for use in a message. */
export function quote(text: string): string {
  return JSON.stringify(truncate(text, MAX_QUOTED_LENGTH));
}

/** Makes `message`, which may contain untrusted text, safe to store and to print on one line. */
export function toPrintable(message: string): string {
  return truncate(message, MAX_MESSAGE_LENGTH)
    .replace(/\p{Cc}/gu, ' ')
    .toWellFormed();
}

export function sha256(data: string | Buffer): string {
  return hash('sha256', data);
}

/** Appends `key` to `parent`, to build a path such as `skills[0].tags`. */
export function joinPath(parent: string, key: PropertyKey): string {
  if (typeof key === 'number') return `${parent}[${key}]`;
  const name = truncate(String(key), MAX_QUOTED_LENGTH).toWellFormed();
  return parent ? `${parent}.${name}` : name;
}

/** Orders by code unit, which unlike `localeCompare` is the same on every machine. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
