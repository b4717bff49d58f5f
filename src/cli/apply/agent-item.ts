import type { RegistrationOptions } from 'a2a-rollcall/client';
import { Problem } from '../../common/problem.js';
import type { CardProfile } from '../../domain/cards/card.js';
import {
  isObject,
  getMemberSource,
  withoutBom,
  type Document,
  type Json,
  type JsonObject,
} from '../../domain/cards/document.js';
import { resolveEndpoint } from '../../domain/cards/endpoint.js';
import { toAgentId } from '../../domain/cards/names.js';
import { readCard } from '../../domain/cards/read-card.js';
import type { AgentItem, ResolvedItem } from '../../ingestion/apply/apply.schemas.js';
import { createMisspeltAccessError, matchAccessOption, resolveAccess } from '../access-options.js';
import { parseWithSchema } from './parse-with-schema.js';

export type ItemOptions = Omit<AgentItem, 'card'>;

export interface ParsedItem {
  namespace?: string;
  /** The options that the item itself sets. */
  options: ItemOptions;
  /** Absent if the item has `cardUrl`. */
  card?: Document;
}

export interface ResolvedAgentItem extends Pick<ResolvedItem, 'id' | 'endpoint'> {
  /** Includes the values from the flags and from the card. */
  options: ItemOptions;
  hasOwnVisibility: boolean;
  /** These two are absent if the item has `cardUrl`. */
  cardText?: string;
  profile?: CardProfile;
}

/** In a bare card, these would be stored as card text, and have no effect. */
const ENVELOPE_ONLY_MEMBERS = ['namespace', 'owner', 'trafficSplit', 'deprecation'];

/** `item` is a bare card, or an envelope with `card` or `cardUrl` and options. */
export async function parseAgentItem(item: Document): Promise<ParsedItem> {
  const { value, text } = item;
  if (!isEnvelope(value)) {
    const member = isObject(value) && ENVELOPE_ONLY_MEMBERS.find((name) => name in value);
    if (!member) return { options: {}, card: item };
    const detail = `"${member}" has no effect inside a card. Write the item as {card: …, ${member}: …}.`;
    throw new Problem('invalid_request', detail);
  }
  if ('ttl' in value) {
    throw new Problem(
      'invalid_request',
      '`rollcall apply` does not renew leases, so "ttl" is not allowed. Use `rollcall announce`.',
    );
  }
  // Loaded on demand, because that takes longer than applying a bare card.
  const { envelopeSchema } = await import('./envelope-schema.js');
  const { card, namespace, ...options } = parseWithSchema(envelopeSchema, value);
  if (card && options.cardUrl)
    throw new Problem('invalid_request', 'Set either "card" or "cardUrl", not both.');
  const document = card && { value: value.card ?? null, text: getMemberSource(text, 'card') ?? '' };
  return { namespace, options, card: document };
}

/** Returns as much as can be read of the agent that a rejected item is for. */
export function identifyInvalidItem(value: Json): { id?: string; namespace?: string } {
  const readString = (object: Json | undefined, member: string): string | undefined =>
    object !== undefined && isObject(object) && typeof object[member] === 'string'
      ? object[member]
      : undefined;
  const envelope = isEnvelope(value) ? value : { card: value };
  const name = readString(envelope.card, 'name');
  return {
    id: readString(envelope, 'id') ?? (name && toAgentId(name)),
    namespace: readString(value, 'namespace'),
  };
}

function isEnvelope(value: Json): value is JsonObject {
  return isObject(value) && !('name' in value) && ('card' in value || 'cardUrl' in value);
}

export function resolveInlineItem(
  { value, text }: Document,
  itemOptions: ItemOptions,
  { visibility, scopes, ...defaults }: RegistrationOptions,
): ResolvedAgentItem {
  const access = resolveAccess(value, itemOptions, { visibility, scopes });
  const options = { ...defaults, ...itemOptions, ...access };
  const cardText = withoutBom(text);
  const card = readCard({ value, text: cardText });
  const cardUrl = options.fetchedFrom ? new URL(options.fetchedFrom) : undefined;
  return {
    id: options.id ?? toAgentId(card.profile.name),
    endpoint: resolveEndpoint(card, { endpoint: options.endpoint, cardUrl }),
    options,
    hasOwnVisibility: itemOptions.visibility !== undefined,
    cardText,
    profile: card.profile,
  };
}

/** The registry fetches the card, because `cardUrl` may be reachable only from there. */
export async function resolveFetchedItem(
  itemOptions: ItemOptions,
  { visibility, scopes, ...defaults }: RegistrationOptions,
  resolveCardUrl: (options: ItemOptions) => Promise<ResolvedItem>,
): Promise<ResolvedAgentItem> {
  const options = { ...defaults, ...itemOptions };
  const { id, endpoint, restriction, memberNames } = await resolveCardUrl(options);
  // `internal` in a fetched card only narrows the flag. It must not widen a restricted agent.
  const isCardEffective = restriction?.visibility === 'restricted' || visibility === 'public';
  const cardAccess: JsonObject =
    restriction && isCardEffective ? { visibility: restriction.visibility } : {};
  if (restriction?.scopes.length) cardAccess.scopes = restriction.scopes;
  const access = resolveAccess(cardAccess, itemOptions, { visibility, scopes });
  const hasOwnVisibility = itemOptions.visibility !== undefined;
  if (visibility && !hasOwnVisibility && access.visibility !== 'restricted') {
    const misspeltName = memberNames.find(
      (name) => ![undefined, name.toLowerCase()].includes(matchAccessOption(name)),
    );
    if (misspeltName) throw createMisspeltAccessError(misspeltName);
  }
  return { id, endpoint, options: { ...options, ...access }, hasOwnVisibility };
}

/** `cardText` is not serialised again, so a card keeps its digest and its signatures. */
export function buildItemBody(options: ItemOptions, cardText?: string): Buffer {
  const optionsText = JSON.stringify(options);
  if (cardText === undefined) return Buffer.from(optionsText);
  return Buffer.from(
    optionsText === '{}' ? cardText : `{"card":${cardText},${optionsText.slice(1)}`,
  );
}
