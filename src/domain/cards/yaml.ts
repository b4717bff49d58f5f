import { CORE_SCHEMA, FAILSAFE_SCHEMA, loadAll, mergeTag, nullCoreTag, type Schema } from 'js-yaml';
import { getErrorMessage, Problem } from '../../common/problem.js';
import { MAX_CARD_BYTES } from './limits.js';

const TYPED_SCHEMA = CORE_SCHEMA.withTags(mergeTag);
const STRING_SCHEMA = FAILSAFE_SCHEMA.withTags(mergeTag, nullCoreTag);
/** Members whose value is text even if it looks like a number: `version: 1.10` is not 1.1. */
const VERSION_KEYS = new Set(['version', 'protocolVersion', 'protocol_version']);
const NUMERIC_VERSION = /ersion['"]?\s*:\s+[\d.]+\s*(?:$|[,}#])/m;

export function yamlToJson(source: string): string {
  try {
    const untypedRoot = NUMERIC_VERSION.test(source)
      ? loadSingleDocument(source, STRING_SCHEMA)
      : undefined;
    return stringifyBounded(
      loadSingleDocument(source, TYPED_SCHEMA),
      untypedRoot,
      source.length + MAX_CARD_BYTES,
    );
  } catch (error) {
    const [reason = ''] = getErrorMessage(error).split('\n');
    throw new Problem('invalid_document', `The document is neither JSON nor valid YAML: ${reason}`);
  }
}

function loadSingleDocument(source: string, schema: Schema): unknown {
  const documents = loadAll(source, { schema }).filter((document) => document !== null);
  if (documents.length === 1) return documents[0];
  throw new Error(`it contains ${documents.length} documents, and one is expected`);
}

/** `untypedRoot` is `root` with every scalar as a string. `maxLength` bounds alias expansion. */
function stringifyBounded(root: unknown, untypedRoot: unknown, maxLength: number): string {
  const untypedByNode = new Map<unknown, Record<string, unknown> | undefined>();
  let length = 0;
  return JSON.stringify(root, function replace(this: unknown, key, value: unknown) {
    length +=
      1 + (typeof value === 'string' ? value.length : 0) + (Array.isArray(this) ? 0 : key.length);
    if (length > maxLength) throw new Error('its aliases expand past the size limit');

    const untypedValue = value === root ? untypedRoot : untypedByNode.get(this)?.[key];
    if (untypedValue && typeof value === 'object')
      untypedByNode.set(value, untypedValue as Record<string, unknown>);
    return typeof value === 'number' && VERSION_KEYS.has(key) ? (untypedValue ?? value) : value;
  });
}
