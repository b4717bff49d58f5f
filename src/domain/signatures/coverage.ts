import { PROTOCOL_FLAGS } from '../cards/card.js';
import { isObject, type Json, type JsonObject } from '../cards/document.js';
import { joinPath } from '../../common/text.js';
import { isRedundantWithPayload } from './legacy.js';
import { MAX_LISTED_PATHS } from './limits.js';
import type { Omission, Projection } from './projection.js';
import { foldSpelling } from './shapes.js';

export interface Coverage {
  /** The paths that the signature does not cover, those in `blocking` first. */
  uncovered: string[];
  /** The uncovered paths that prevent the `verified` state. */
  blocking: string[];
}

/**
 * An `indexed` field is significant unless it is empty, and a `security` field always. Array
 * elements have the role of their array.
 */
type Role = 'indexed' | 'security' | ReadonlyMap<string, Role>;

function defineRoles(indexedNames: string, otherRoles: Record<string, Role> = {}): Role {
  const roles = [
    ...indexedNames.split(/\s+/).map((name): [string, Role] => [name, 'indexed']),
    ...Object.entries(otherRoles),
  ];
  return new Map(roles.map(([name, role]) => [foldSpelling(name), role]));
}

const REQUIREMENTS = { security: 'security', securityRequirements: 'security' } as const;
const INTERFACE = defineRoles('url protocolBinding transport protocolVersion tenant');
const CARD = defineRoles(
  `name description version url endpoint protocolVersion preferredTransport
   defaultInputModes defaultOutputModes supportsAuthenticatedExtendedCard`,
  {
    ...REQUIREMENTS,
    securitySchemes: 'security',
    authentication: 'security',
    supportedInterfaces: INTERFACE,
    additionalInterfaces: INTERFACE,
    provider: defineRoles('organization name'),
    capabilities: defineRoles(`id name description ${PROTOCOL_FLAGS.join(' ')}`, {
      extensions: defineRoles('uri'),
    }),
    skills: defineRoles(
      'id skillId name description tags examples inputModes outputModes',
      REQUIREMENTS,
    ),
  },
);

export function computeCoverage(card: JsonObject, { payload, omissions }: Projection): Coverage {
  const blocking: Omission[] = [];
  const nonBlocking: Omission[] = [];
  for (const omission of omissions) {
    const isBlocking =
      isSignificantOmission(omission) && !isRedundantWithPayload(omission, card, payload);
    (isBlocking ? blocking : nonBlocking).push(omission);
    if (blocking.length === MAX_LISTED_PATHS) break;
  }
  const toPaths = (selected: Omission[]): string[] =>
    selected.slice(0, MAX_LISTED_PATHS).map(({ keys }) => keys.reduce<string>(joinPath, ''));
  return { uncovered: toPaths([...blocking, ...nonBlocking]), blocking: toPaths(blocking) };
}

function isSignificantOmission({ keys, value }: Omission): boolean {
  const role = keys.reduce<Role | undefined>(getChildRole, CARD);
  if (typeof keys.at(-1) === 'number') return isSignificantValue([value], role);
  // A null on the card or a skill is an absent field. In a security field it may be a named entry.
  const isAbsent = value === null && keys.slice(0, -1).reduce(getChildRole, CARD) !== 'security';
  return !isAbsent && isSignificantValue(value, role);
}

function getChildRole(parent: Role | undefined, key: string | number): Role | undefined {
  return typeof parent === 'object' && typeof key === 'string'
    ? parent.get(foldSpelling(key))
    : parent;
}

function isSignificantValue(value: Json, role: Role | undefined): boolean {
  if (role === undefined || role === 'security') return role === 'security';
  // Even an empty entry changes a list: it can become the preferred interface.
  if (Array.isArray(value))
    return value.some((item) => isObject(item) || isSignificantValue(item, role));
  if (!isObject(value)) return Boolean(value);
  return Object.entries(value).some(([key, item]) =>
    isSignificantValue(item, getChildRole(role, key)),
  );
}
