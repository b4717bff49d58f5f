import { basename, extname } from 'node:path';
import { isObject, parseDocument, type Document, type Json } from '../../domain/cards/document.js';
import { Problem } from '../../common/problem.js';
import { KINDS, getSectionName, type Kind } from './kinds.js';
import {
  assertAgentItem,
  assertNoDuplicateRestriction,
  assertNoMisplacedMember,
  isCatalogue,
  MisplacedMemberError,
} from './misplaced-members.js';

/** Matches only at the start of a YAML document, and never in valid JSON. */
const DOCUMENT_START = /^(?=---(?:\s|$))/m;
const CONTENT_LINE = /^(?!---|\.\.\.|%)[ \t]*[^\s#]|^---[ \t]+[^\s#]/m;
const MEDIA_TYPES: Record<string, string> = {
  '.json': 'application/json',
  '.yaml': 'application/yaml',
  '.yml': 'application/yaml',
};
const POLICY_WORDS = /(?<![a-z])(rule|signer|polic[yi])|require[-_]|reserve[-_]|confine[-_]/i;
/** An unquoted key that YAML reads as a number with another spelling: 2.10 becomes 2.1. */
const LOSSY_NUMERIC_KEY = /(?:^[ \t]*|[{,]\s*)(\d+\.\d*0)[ \t]*:\s/gm;
const NO_ITEMS_MESSAGE = 'The file contains no items to apply.';
const CARD_MEMBERS = ['url', 'skills', 'capabilities', 'supportedInterfaces'];

export interface Item {
  kind: Kind;
  document: Document;
  /** The file path and the item's position in the file. */
  source: string;
}

/** `bytes` contain a card, a list of cards or a catalogue, or several YAML documents of those. */
export function parseItems(path: string, bytes: Buffer): Item[] {
  const documents = parseDocuments(bytes, MEDIA_TYPES[extname(path).toLowerCase()]);
  const items = documents.flatMap((document, index) =>
    extractItems(document, documents.length > 1 ? `${path} document ${index + 1}` : path),
  );
  assertQuotedVersions(items, bytes);
  if (items.length > 0) return items;
  throw new Problem('invalid_document', NO_ITEMS_MESSAGE);
}

function assertQuotedVersions(items: Item[], bytes: Buffer): void {
  const versions = items.flatMap(({ document: { value } }) =>
    isObject(value) && isObject(value.trafficSplit ?? null)
      ? Object.keys(value.trafficSplit ?? {})
      : [],
  );
  if (versions.length === 0) return;
  for (const [, key] of bytes.toString('latin1').matchAll(LOSSY_NUMERIC_KEY)) {
    if (!versions.includes(String(Number(key)))) continue;
    const detail = `trafficSplit: YAML reads the version ${key} as the number ${Number(key)}. Write it as "${key}".`;
    throw new Problem('invalid_document', detail);
  }
}

/** True if a file that `parseItems` rejected with `error` may contain a rule, a signer or a restriction. */
export function mayContainPolicy(path: string, bytes: Buffer, error: Error): boolean {
  if (error instanceof MisplacedMemberError) return true;
  if (error.message === NO_ITEMS_MESSAGE) return false;
  // Removing NUL bytes makes ASCII text in UTF-16 match too.
  return POLICY_WORDS.test(`${basename(path)} ${bytes.toString('latin1').replaceAll('\0', '')}`);
}

function parseDocuments(bytes: Buffer, mediaType?: string): Document[] {
  // Latin-1 maps bytes to characters one to one, which leaves the decoding to parseDocument.
  const parts = bytes.toString('latin1').split(DOCUMENT_START);
  const nonEmptyParts = parts.filter((part) =>
    CONTENT_LINE.test(part.replace(/^\xEF\xBB\xBF/, '')),
  );
  if (nonEmptyParts.length <= 1) return [parseDocument(bytes, mediaType)];
  return nonEmptyParts.map((part, index) => {
    try {
      return parseDocument(Buffer.from(part, 'latin1'), 'application/yaml');
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      throw new Problem(error.code, `In document ${index + 1}: ${error.message}`);
    }
  });
}

function extractItems(document: Document, source: string): Item[] {
  const { value } = document;
  assertNoDuplicateRestriction(document);
  if (Array.isArray(value)) return toListItems('agent', value, source, '');
  const isCard = !isObject(value) || ('name' in value && CARD_MEMBERS.some((key) => key in value));
  if (!isCard) assertNoMisplacedMember(value);
  if (isCard || !isCatalogue(value)) {
    assertAgentItem(value, '');
    return [{ kind: 'agent', document, source }];
  }
  return KINDS.flatMap((kind) => {
    const section = getSectionName(kind);
    const list = value[section] ?? [];
    if (Array.isArray(list)) return toListItems(kind, list, source, section);
    throw new Problem('invalid_document', `"${section}" must be a list.`);
  });
}

function toListItems(kind: Kind, values: Json[], source: string, section: string): Item[] {
  if (kind === 'agent') {
    for (const [index, value] of values.entries()) assertAgentItem(value, `${section}[${index}]`);
  }
  return values.map((value, index) => ({
    kind,
    document: { value, text: JSON.stringify(value) },
    source: `${source} ${section}[${index}]`,
  }));
}
