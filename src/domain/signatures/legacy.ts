import { isDeepStrictEqual } from 'node:util';
import { isObject, type Json, type JsonObject } from '../cards/document.js';
import { normaliseProtocolVersion } from '../cards/interfaces.js';
import type { Omission } from './projection.js';

const WRAPPER_BY_TYPE = new Map<Json | undefined, string>([
  ['apiKey', 'apiKeySecurityScheme'],
  ['http', 'httpAuthSecurityScheme'],
  ['oauth2', 'oauth2SecurityScheme'],
  ['openIdConnect', 'openIdConnectSecurityScheme'],
  ['mutualTLS', 'mtlsSecurityScheme'],
]);
/** 1.0 allows one flow, and the Python SDK keeps the first of these. */
const FLOWS = ['authorizationCode', 'clientCredentials', 'implicit', 'password'];

/** True if an unsigned 0.3 field only duplicates the signed 1.0 fields in `payload`. */
export function isRedundantWithPayload(
  { keys, value }: Omission,
  card: JsonObject,
  payload: JsonObject,
): boolean {
  const [field = '', entry, member] = keys;
  if (keys.length === 3 && field === 'securitySchemes') {
    const { type } = toObject(toObject(card.securitySchemes)[String(entry)]);
    const wrapper = WRAPPER_BY_TYPE.get(type);
    const signed = wrapper && toObject(toObject(payload.securitySchemes)[String(entry)])[wrapper];
    if (!isObject(signed)) return false;
    return (
      member === 'type' ||
      isDeepStrictEqual(value, signed[member === 'in' ? 'location' : String(member)])
    );
  }
  if (keys.length === 3 && field === 'skills' && member === 'security') {
    // A fully pruned skill would shift later indexes, but it is itself reported as uncovered.
    return matchesSignedRequirements(value, toObject(toArray(payload.skills)[Number(entry)]));
  }
  if (keys.length > 1) return false;

  switch (field) {
    case 'security':
      return matchesSignedRequirements(value, payload);
    case 'supportsAuthenticatedExtendedCard':
      return value === toObject(payload.capabilities).extendedAgentCard;
    case 'url':
    case 'preferredTransport':
    case 'protocolVersion':
      return isSignedInterface(payload, card.url, card.preferredTransport, card.protocolVersion);
    case 'additionalInterfaces':
      return (
        Array.isArray(value) &&
        value.every(
          (item) =>
            isObject(item) &&
            Object.keys(item).every((key) => key === 'url' || key === 'transport') &&
            isSignedInterface(payload, item.url, item.transport, card.protocolVersion),
        )
      );
    default:
      return false;
  }
}

/** Rewrites `card` as the Python SDK's client does before it verifies a signature. */
export function upgradeCard(card: JsonObject): JsonObject {
  const result = withRequirements(card);
  const { url, preferredTransport = 'JSONRPC', protocolVersion = '0.3.0' } = card;
  if (url && card.supportedInterfaces === undefined) {
    result.supportedInterfaces = [
      { url, transport: preferredTransport },
      ...toArray(card.additionalInterfaces).map(toObject),
    ].map(({ url = null, transport = null }) => ({
      url,
      protocolBinding: transport,
      protocolVersion,
    }));
  }
  if (card.supportsAuthenticatedExtendedCard) {
    result.capabilities = { extendedAgentCard: true, ...toObject(card.capabilities) };
  }
  result.skills = toArray(card.skills).map((skill) => withRequirements(toObject(skill)));
  result.securitySchemes = mapValues(card.securitySchemes, upgradeScheme);
  return result;
}

function upgradeScheme(scheme: Json): Json {
  const { type, in: location = null, flows, ...rest } = toObject(scheme);
  const wrapper = WRAPPER_BY_TYPE.get(type);
  if (!wrapper) return scheme;
  const flow = FLOWS.find((name) => toObject(flows)[name]);
  const selectedFlow = flow ? { [flow]: toObject(toObject(flows)[flow]) } : (flows ?? null);
  return { [wrapper]: { location, ...rest, flows: selectedFlow } };
}

function withRequirements(cardOrSkill: JsonObject): JsonObject {
  return { securityRequirements: upgradeRequirements(cardOrSkill.security), ...cardOrSkill };
}

function upgradeRequirements(security: Json | undefined): Json {
  return toArray(security).map((requirement) => ({
    schemes: mapValues(requirement, (list) => ({ list })),
  }));
}

function matchesSignedRequirements(security: Json, signed: JsonObject): boolean {
  return isDeepStrictEqual(upgradeRequirements(security), signed.securityRequirements);
}

/** A null `url`, `binding` or `version` matches any value. */
function isSignedInterface(
  payload: JsonObject,
  url: Json = null,
  binding: Json = null,
  version: Json = null,
): boolean {
  const toMinorVersion = (text: Json | undefined): string | undefined =>
    typeof text === 'string' ? normaliseProtocolVersion(text) : undefined;
  return toArray(payload.supportedInterfaces)
    .map(toObject)
    .some(
      (signed) =>
        (url === null || url === signed.url) &&
        (binding === null || binding === signed.protocolBinding) &&
        (version === null ||
          (toMinorVersion(version) ?? version) === toMinorVersion(signed.protocolVersion)),
    );
}

function toObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

function toArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

function mapValues(value: Json | undefined, convert: (item: Json) => Json): JsonObject {
  return Object.fromEntries(
    Object.entries(toObject(value)).map(([key, item]) => [key, convert(item)]),
  );
}
