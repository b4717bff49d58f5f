import { deduplicate } from '../../common/collections.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { Problem, type Warning } from '../../common/problem.js';
import { sha256, truncate } from '../../common/text.js';
import { PROTOCOL_FLAGS, type Card, type CardProfile, type Dialect } from './card.js';
import {
  assertStorableDocument,
  isSmallJsonDocument,
  isObject,
  parseDocument,
  parseJson,
  type Document,
} from './document.js';
import { Field, toSnakeCase } from './field.js';
import { detectDialect, readInterfaces } from './interfaces.js';
import {
  MAX_CARD_BYTES,
  MAX_INDEXED_DESCRIPTION,
  MAX_INDEXED_NAME,
  MAX_URL_LENGTH,
} from './limits.js';
import { readRestriction } from './restriction.js';
import { tokeniseCard } from './search-terms.js';
import { readSecurity } from './security.js';
import { readSkillProfile } from './skills.js';

const ADDRESS_HASH_LENGTH = 32;
const KNOWN_FIELDS = new Set(
  `name description version url provider documentationUrl iconUrl capabilities skills signatures
   protocolVersion preferredTransport supportedInterfaces additionalInterfaces
   defaultInputModes defaultOutputModes supportsAuthenticatedExtendedCard
   securitySchemes securityRequirements security authentication constraints supportedProtocols`
    .split(/\s+/)
    .flatMap((name) => [name, toSnakeCase(name)]),
);

/** Reads a card of any dialect. Only a name is required; other deviations become warnings. */
export function readCard({ value, text }: Document): Card {
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_CARD_BYTES) {
    throw new Problem(
      'too_large',
      `The card has ${bytes} bytes, and the limit is ${MAX_CARD_BYTES}.`,
    );
  }
  if (!isObject(value))
    throw new Problem('invalid_card', 'A card must be an object with a "name".');
  assertStorableDocument({ value, text });

  const warnings: Warning[] = [];
  const card = Field.createRoot(value, warnings);
  const name = readName(card);
  const dialect = detectDialect(card);
  const interfaces = readInterfaces(card, dialect);
  const profile = {
    dialect,
    name,
    description: readIndexedText(
      card.get('description').warnIfMissing(dialect !== '0.1'),
      MAX_INDEXED_DESCRIPTION,
    ),
    version: readIndexedText(card.get('version').warnIfMissing(dialect !== 'capability-list')),
    provider: readProvider(card.get('provider')),
    addressHash: sha256(JSON.stringify(interfaces.map(({ url, tenant }) => [url, tenant]))).slice(
      0,
      ADDRESS_HASH_LENGTH,
    ),
    ...readSkillProfile(card, dialect),
    features: readFeatures(card, dialect),
    declaresSecurity: readSecurity(card),
    signed: card.get('signatures').readItems().length > 0,
    ...readRestriction(card),
    bytes,
  };
  for (const member of card.getMembers()) {
    if (!KNOWN_FIELDS.has(member.path))
      member.warn('unknown_field', 'No A2A version defines this field.');
  }
  return { digest: sha256(text), text, profile, interfaces, warnings };
}

export function readStoredCard(text: string): Card {
  return readCard({ value: parseJson(text), text });
}

/** The profile that is stored beside `text`. Unlike that of `readCard`, it has `searchSize`. */
export function buildStoredProfile(text: string): CardProfile {
  const value = parseJson(text);
  return tokeniseCard(readCard({ value, text }), value).profile;
}

export function readCardFile(bytes: Uint8Array, mediaType?: string): Card {
  return readCard(parseDocument(bytes, mediaType));
}

export const readStoredCardOffloaded = withOffload(readStoredCard, isSmallInput);
export const readCardFileOffloaded = withOffload(readCardFile, isSmallJsonDocument);

function readName(card: Field): string {
  const name = readIndexedText(card.get('name'));
  if (name) return name;
  const wrapperKey = ['agentCard', 'agent', 'agents'].find((key) => card.has(key));
  const hint = wrapperKey ? ` It has "${wrapperKey}": send each card inside that on its own.` : '';
  throw new Problem('invalid_card', `The card has no "name".${hint}`, { field: 'name' });
}

function readIndexedText(field: Field, maxLength = MAX_INDEXED_NAME): string {
  const text = field.readText() ?? '';
  if (text.length > maxLength) {
    field.warn(
      'text_too_long',
      `Discovery results contain only the first ${maxLength} characters.`,
    );
  }
  return truncate(text, maxLength);
}

function readProvider(provider: Field): string {
  if (isObject(provider.value)) {
    return (
      readIndexedText(provider.get('organization').warnIfMissing()) ||
      readIndexedText(provider.get('name'))
    );
  }
  provider.warnWrongType('an object');
  return typeof provider.value === 'string' ? readIndexedText(provider) : '';
}

function readFeatures(card: Field, dialect: Dialect): string[] {
  const capabilities = card.get('capabilities').warnIfMissing(dialect !== 'capability-list');
  if (dialect !== 'capability-list' && !isObject(capabilities.value))
    capabilities.warnWrongType('an object');

  const features: string[] = PROTOCOL_FLAGS.filter((flag) => capabilities.get(flag).readBoolean());
  if (card.get('supportsAuthenticatedExtendedCard').readBoolean())
    features.push('extendedAgentCard');
  for (const extension of capabilities.get('extensions').readItems()) {
    const uri = readIndexedText(
      extension.get('uri').warnIfMissing(dialect !== '1.0'),
      MAX_URL_LENGTH,
    );
    if (uri) features.push(uri);
  }
  return deduplicate(features);
}
