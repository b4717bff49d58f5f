import { isSmallInput, withOffload } from '../../common/offload.js';
import { getErrorMessage, Problem } from '../../common/problem.js';
import { joinPath, truncate } from '../../common/text.js';
import { MAX_NESTING_DEPTH } from './limits.js';
import { yamlToJson } from './yaml.js';

export type Json = string | number | boolean | null | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export interface Document {
  value: Json;
  /** The JSON source unchanged, or YAML converted to JSON. */
  text: string;
}

const MAX_PARSER_MESSAGE_LENGTH = 200;
const JSON_MEDIA_TYPE = /json/i;
const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Parses JSON or YAML. If `mediaType` names neither, text that starts with `{` or `[` is JSON. */
export function parseDocument(bytes: Uint8Array, mediaType = ''): Document {
  const source = decodeUtf8(bytes);
  if (source.trim() === '') throw createDocumentError('The document is empty.');
  if (/^\s*<(?!<)/.test(source))
    throw createDocumentError('The document is HTML or XML, not JSON or YAML.');

  const text = isJson(source, mediaType) ? source : yamlToJson(source);
  return { value: parseJson(text), text };
}

export function parseStorable(bytes: Uint8Array): Json {
  const { value } = parseDocument(bytes);
  assertStorable(value);
  return value;
}

export const parseStorableOffloaded = withOffload(parseStorable, isSmallJsonDocument);

/** YAML never counts as small, since aliases can expand a short document to the size limit. */
export function isSmallJsonDocument(bytes: Uint8Array, mediaType = ''): boolean {
  return (
    isSmallInput(bytes) && (JSON_MEDIA_TYPE.test(mediaType) || isJson(decodeUtf8(bytes), mediaType))
  );
}

function isJson(source: string, mediaType: string): boolean {
  return JSON_MEDIA_TYPE.test(mediaType) || (!/ya?ml/i.test(mediaType) && /^\s*[{[]/.test(source));
}

export function parseJson(text: string): Json {
  try {
    return JSON.parse(withoutBom(text)) as Json;
  } catch (error) {
    const reason = truncate(getErrorMessage(error), MAX_PARSER_MESSAGE_LENGTH).toWellFormed();
    throw createDocumentError(`The document is not valid JSON: ${reason}`);
  }
}

export function withoutBom(text: string): string {
  return text.startsWith('\uFEFF') ? text.slice(1) : text;
}

/**
 * Returns the source text of the top-level member `name`, whose value is an object. Serialising the
 * parsed value would round large numbers and reorder numeric keys, and a card must be served
 * unchanged.
 */
export function getMemberSource(validJson: string, name: string): string | undefined {
  let source: string | undefined;
  let lastString = '""';
  let startIndex = 0;
  let depth = 0;
  for (let index = 0; index < validJson.length; index++) {
    const character = validJson[index];
    if (character === '"') {
      const endIndex = findClosingQuote(validJson, index);
      if (depth === 1) lastString = validJson.slice(index, endIndex + 1);
      index = endIndex;
    } else if (character === '{' || character === '[') {
      if (++depth === 2) startIndex = index;
    } else if (character === '}' || character === ']') {
      if (--depth === 1 && JSON.parse(lastString) === name)
        source = validJson.slice(startIndex, index + 1);
    }
  }
  return source;
}

/** A quote is escaped if an odd number of backslashes precede it. */
function findClosingQuote(json: string, openingIndex: number): number {
  for (let index = openingIndex; ;) {
    index = json.indexOf('"', index + 1);
    if (index < 0) return json.length;
    let backslashCount = 0;
    while (json[index - 1 - backslashCount] === '\\') backslashCount++;
    if (backslashCount % 2 === 0) return index;
  }
}

/** Equivalent to `assertStorable(value)`, but reads no string unless `text` may contain a bad one. */
export function assertStorableDocument({ value, text }: Document): void {
  if (text.includes('\\u') || !text.isWellFormed() || exceedsDepth(value, MAX_NESTING_DEPTH))
    assertStorable(value);
}

function exceedsDepth(value: Json, maxDepth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (maxDepth === 0) return true;
  const children = Array.isArray(value) ? value : Object.values(value);
  return children.some((child) => exceedsDepth(child, maxDepth - 1));
}

/** Rejects nesting beyond `MAX_NESTING_DEPTH`, and text that Postgres or UTF-8 cannot represent. */
export function assertStorable(value: Json, keys: PropertyKey[] = []): void {
  if (typeof value === 'string') {
    if (value.includes('\0')) throw createFieldError(keys, 'contains a NUL character');
    if (!value.isWellFormed()) throw createFieldError(keys, 'contains a lone surrogate');
  } else if (typeof value === 'object' && value !== null) {
    if (keys.length >= MAX_NESTING_DEPTH)
      throw createFieldError(keys, `is nested more than ${MAX_NESTING_DEPTH} levels deep`);
    if (Array.isArray(value)) value.forEach((item, index) => assertMember(index, item, keys));
    else for (const key of Object.keys(value)) assertMember(key, value[key] ?? null, keys);
  }
}

function assertMember(key: string | number, value: Json, keys: PropertyKey[]): void {
  keys.push(key);
  assertStorable(key, keys);
  assertStorable(value, keys);
  keys.pop();
}

function decodeUtf8(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw createDocumentError('The document is not UTF-8 text. Save it as UTF-8.');
  }
}

function createDocumentError(detail: string): Problem {
  return new Problem('invalid_document', detail);
}

function createFieldError(keys: PropertyKey[], reason: string): Problem {
  const field = keys.reduce<string>(joinPath, '').replaceAll('\0', '\\0');
  return new Problem('invalid_document', `${field || 'The document'} ${reason}.`, { field });
}
