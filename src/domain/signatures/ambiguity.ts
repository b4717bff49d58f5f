import { isObject, type Json } from '../cards/document.js';
import type { Warning } from '../../common/problem.js';
import { joinPath } from '../../common/text.js';
import { CARD_0_3, CARD_1_0, foldSpelling, type Shape } from './shapes.js';

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[[\]{},]|\d[\d.eE+-]*/g;

/** Returns the first construct that parsers interpret differently, which no signature can cover. */
export function findAmbiguity(text: string, card: Json): Warning | undefined {
  return (
    findTextAmbiguity(text) ??
    findDuplicateSpelling(card, CARD_1_0) ??
    findDuplicateSpelling(card, CARD_0_3)
  );
}

/**
 * Finds duplicate keys and numeric overflow, which `JSON.parse` hides. `text` must be valid JSON.
 */
function findTextAmbiguity(text: string): Warning | undefined {
  const containerStack: { key: string | number; seen?: Set<string> }[] = [];
  const createWarning = (code: string, message: string): Warning => {
    const path = containerStack.reduce((parent, { key }) => joinPath(parent, key), '');
    return { code, path, message };
  };

  for (const [token, stringLiteral, colon] of text.matchAll(TOKEN)) {
    const container = containerStack.at(-1);
    if (token === '{') containerStack.push({ key: '', seen: new Set() });
    else if (token === '[') containerStack.push({ key: 0 });
    else if (token === '}' || token === ']') containerStack.pop();
    else if (token === ',') {
      if (typeof container?.key === 'number') container.key++;
    } else if (stringLiteral === undefined) {
      if (Number(token) === Infinity)
        return createWarning('number_out_of_range', 'This number is too large for most parsers.');
    } else if (colon && container?.seen) {
      container.key = stringLiteral.includes('\\')
        ? (JSON.parse(stringLiteral) as string)
        : stringLiteral.slice(1, -1);
      if (container.seen.has(container.key))
        return createWarning(
          'duplicate_key',
          'This key appears twice, and parsers differ on which counts.',
        );
      container.seen.add(container.key);
    }
  }
  return undefined;
}

/** Author-defined names, such as scopes and extension parameters, are not checked. */
function findDuplicateSpelling(value: Json, shape: Shape, path = ''): Warning | undefined {
  if (typeof value !== 'object' || value === null || shape.kind === 'any') return undefined;
  if (shape.kind !== 'message') {
    if (shape.of.kind === 'any') return undefined;
    for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const duplicate = findDuplicateSpelling(item, shape.of, joinPath(path, key));
      if (duplicate) return duplicate;
    }
    return undefined;
  }
  if (!isObject(value)) return undefined;

  const members = shape.getMembers(value);
  const seen = new Set<string>();
  for (const [key, item] of Object.entries(value)) {
    const name = members.has(key) ? key : getFoldedNames(members).get(foldSpelling(key));
    const member = name === undefined ? undefined : members.get(name);
    if (name === undefined || !member) continue;
    if (seen.has(name)) {
      const message = `The card spells "${name}" in two ways, and parsers differ on which counts.`;
      return { code: 'twin_spelling', path: joinPath(path, key), message };
    }
    seen.add(name);
    const duplicate = findDuplicateSpelling(item, member.shape, joinPath(path, key));
    if (duplicate) return duplicate;
  }
  return undefined;
}

const foldedByMembers = new Map<ReadonlyMap<string, unknown>, Map<string, string>>();

function getFoldedNames(members: ReadonlyMap<string, unknown>): Map<string, string> {
  return foldedByMembers.getOrInsertComputed(
    members,
    () => new Map([...members.keys()].map((name) => [foldSpelling(name), name])),
  );
}
