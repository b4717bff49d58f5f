import { distance } from 'fastest-levenshtein';
import {
  isObject,
  type Document,
  type Json,
  type JsonObject,
} from '../../domain/cards/document.js';
import { Problem } from '../../common/problem.js';
import { joinPath, quote } from '../../common/text.js';
import { findAmbiguity } from '../../domain/signatures/ambiguity.js';
import { isAccessMember } from '../access-options.js';
import { KINDS, POLICY_KINDS, getSectionName } from './kinds.js';

const SECTIONS = KINDS.map(getSectionName);
const RULE_TYPE = /^(require.?(verified|approval|scope)|reserve.?capability|confine.?owner)/i;
/** Card members with arbitrary contents, which are not searched. */
const FREE_FORM_MEMBERS = new Set(['skills', 'capabilities']);
const MAX_SEARCH_DEPTH = 4;
const RESTRICTING_PATH = /^(rules|signers)\b|(^|\.)(visibility|scopes)$/;

/** A file contains a restriction in a form that would not be applied. */
export class MisplacedMemberError extends Problem {
  constructor(detail: string) {
    super('invalid_document', detail);
  }
}

/** `JSON.parse` keeps only the last of two equal keys. The YAML parser rejects them itself. */
export function assertNoDuplicateRestriction({ text }: Document): void {
  const ambiguity = findAmbiguity(text, null);
  if (ambiguity?.code === 'duplicate_key' && RESTRICTING_PATH.test(ambiguity.path))
    throw new MisplacedMemberError(`The key ${quote(ambiguity.path)} appears twice.`);
}

/** Unknown members of a catalogue are ignored, unless they look like a section or an access option. */
export function assertNoMisplacedMember(catalogue: JsonObject): void {
  for (const [member, value] of Object.entries(catalogue)) {
    if (SECTIONS.includes(member)) continue;
    const kind = KINDS.find(
      (candidate) => distance(member.toLowerCase(), getSectionName(candidate)) <= 1,
    );
    if (!kind) continue;
    const detail = `${quote(member)} is not a section. Did you mean "${getSectionName(kind)}"?`;
    if (POLICY_KINDS.includes(kind) && value !== null && typeof value === 'object')
      throw new MisplacedMemberError(detail);
    if (Array.isArray(value)) throw new Problem('invalid_document', detail);
  }
  if (!isCatalogue(catalogue)) return;
  const itemMember = ['namespace', 'owner'].find((member) => member in catalogue);
  if (itemMember)
    throw new MisplacedMemberError(
      `"${itemMember}" has no effect at the top level of a catalogue. Set it on each item.`,
    );
  const unknownMembers = Object.entries(catalogue).filter(([member]) => !SECTIONS.includes(member));
  assertNoRule(Object.fromEntries(unknownMembers), '');
  assertNoAccessMember(Object.fromEntries(unknownMembers), '');
}

export function isCatalogue(document: JsonObject): boolean {
  return SECTIONS.some((section) => section in document);
}

/** Throws if `item`, which must be an agent, contains a rule or has access options but no card. */
export function assertAgentItem(item: Json, path: string): void {
  if (!isObject(item)) return;
  assertNoRule(item, path);
  if (!['name', 'card', 'cardUrl'].some((member) => member in item))
    assertNoAccessMember(item, path);
}

function assertNoRule(root: JsonObject, rootPath: string): void {
  for (const [path, object] of walkObjects(root, rootPath)) {
    if (!isRuleLike(object)) continue;
    throw new MisplacedMemberError(
      `${path ? quote(path) : 'The document'} looks like a rule or a signer, but is not an entry ` +
        'of the top-level "rules" or "signers" list of a catalogue.',
    );
  }
}

function assertNoAccessMember(root: JsonObject, rootPath: string): void {
  for (const [path, object] of walkObjects(root, rootPath)) {
    const [name] = Object.entries(object).find((member) => isAccessMember(...member)) ?? [];
    if (name === undefined) continue;
    throw new MisplacedMemberError(
      `${quote(joinPath(path, name))} belongs to no agent. ` +
        'Set "visibility" and "scopes" on each agent, or use --visibility and --scope.',
    );
  }
}

function isRuleLike(object: JsonObject): boolean {
  return (
    (typeof object.type === 'string' && RULE_TYPE.test(object.type)) ||
    ('capability' in object && ['scope', 'owners', 'signers'].some((name) => name in object)) ||
    ('domains' in object && ('jwks' in object || 'jwksUrl' in object))
  );
}

function* walkObjects(value: Json, path: string, depth = 0): Generator<[string, JsonObject]> {
  if (typeof value !== 'object' || value === null || depth > MAX_SEARCH_DEPTH) return;
  if (isObject(value)) yield [path, value];
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (typeof child !== 'object' || FREE_FORM_MEMBERS.has(String(key))) continue;
    yield* walkObjects(child, joinPath(path, key), depth + 1);
  }
}
