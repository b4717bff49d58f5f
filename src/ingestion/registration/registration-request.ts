import type { z } from 'zod';
import {
  assertStorable,
  isSmallJsonDocument,
  isObject,
  getMemberSource,
  parseDocument,
  type Document,
  type JsonObject,
} from '../../domain/cards/document.js';
import { readCard } from '../../domain/cards/read-card.js';
import { tokeniseCard } from '../../domain/cards/search-terms.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { Problem, type Warning } from '../../common/problem.js';
import { validate } from '../../platform/http/validation.js';
import { agentItemSchema, type AgentItem } from '../apply/apply.schemas.js';
import type { CardSource } from '../pipeline.js';
import { registrationSchema, type RegistrationBody } from './registration.schemas.js';

export interface RegistrationRequest<Body = RegistrationBody> {
  source: CardSource;
  options: Partial<Omit<Body, 'card' | 'cardUrl'>>;
  warnings: Warning[];
}

const CARD_MEMBERS = ['url', 'description', 'skills', 'capabilities', 'supportedInterfaces'];
/** Option names that no card format defines, so a bare card that has one gets a warning. */
const ENVELOPE_ONLY_OPTIONS = ['ttl', 'probe', 'probeInterval', 'visibility'];

/** Parses the body of `POST /agents`: a bare card, or an envelope with `card` or `cardUrl` and options. */
export function parseRegistrationRequest(
  body: Uint8Array,
  mediaType?: string,
): RegistrationRequest {
  return parseRequest(registrationSchema, body, mediaType);
}

/** Parses the body of `POST /apply/agents`, whose envelope has other options. */
export function parseAgentItem(
  body: Uint8Array,
  mediaType?: string,
): RegistrationRequest<AgentItem> {
  return parseRequest(agentItemSchema, body, mediaType);
}

function parseRequest<Body extends Pick<RegistrationBody, 'card' | 'cardUrl' | 'fetchedFrom'>>(
  schema: z.ZodType<Body>,
  body: Uint8Array,
  mediaType?: string,
): RegistrationRequest<Body> {
  const document = parseDocument(body, mediaType);
  const { value, text } = document;
  if (!isObject(value) || !isEnvelope(value)) {
    const warnings = isObject(value) ? getIgnoredOptionWarnings(value) : [];
    return { source: readInlineCard(document), options: {}, warnings };
  }

  assertStorable({ ...value, card: null });
  const { card, cardUrl, ...options } = validate(schema, value);
  if (card && !cardUrl) {
    // `card` is the schema's copy, which may lack members of `value.card`, such as `__proto__`.
    const member = { value: value.card ?? null, text: getMemberSource(text, 'card') ?? '' };
    return { source: readInlineCard(member), options, warnings: [] };
  }
  if (cardUrl && !card && options.fetchedFrom) {
    const detail = '"fetchedFrom" applies to "card", and cannot be combined with "cardUrl".';
    throw new Problem('invalid_request', detail, { field: 'fetchedFrom' });
  }
  if (cardUrl && !card) return { source: { url: cardUrl }, options, warnings: [] };
  throw new Problem('invalid_request', 'Specify exactly one of "card" and "cardUrl".', {
    field: card ? 'cardUrl' : 'card',
  });
}

export const parseRegistrationRequestOffloaded = withOffload(
  parseRegistrationRequest,
  isSmallJsonDocument,
);

export const parseAgentItemOffloaded = withOffload(parseAgentItem, isSmallJsonDocument);

/** Returns a validation error as data, so that the rejection can be logged under the `id` option. */
function readInlineCard(document: Document): CardSource {
  try {
    const card = readCard(document);
    // A large card is tokenised later, and only if the agent does not have it yet.
    return { card: isSmallInput(card.text) ? tokeniseCard(card, document.value) : card };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { error: { code: error.code, message: error.message, field: error.field } };
  }
}

function isEnvelope(body: JsonObject): boolean {
  if ('name' in body && CARD_MEMBERS.some((member) => member in body)) return false;
  return (
    'card' in body ||
    'cardUrl' in body ||
    (!('name' in body) && ENVELOPE_ONLY_OPTIONS.some((option) => option in body))
  );
}

function getIgnoredOptionWarnings(card: JsonObject): Warning[] {
  // Any other value of `visibility` takes effect: see `readRestriction`.
  const isIgnored = (option: string): boolean =>
    option === 'visibility' ? card.visibility === 'public' : option in card;
  return ENVELOPE_ONLY_OPTIONS.filter(isIgnored).map((path) => ({
    code: 'option_ignored',
    path,
    message: `"${path}" is a member of the card, so it is not read as an option. To set the option, send {"card": …, "${path}": …}.`,
  }));
}
