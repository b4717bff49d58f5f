import type { Keys } from './projection.js';

/** The ProtoJSON spelling of a field name. */
const FIELD_NAME = /^[a-z][a-zA-Z0-9]*$/;

/** The 0.3 members that a server adds to a 1.0 card after it was signed. */
const LEGACY_NAMES = new Set([
  'additionalInterfaces',
  'preferredTransport',
  'protocolVersion',
  'security',
  'stateTransitionHistory',
  'supportsAuthenticatedExtendedCard',
  'url',
]);

/** True for the field that the release candidate of A2A 1.1 adds. */
export function isMemberOf1_1(name: string, parentKeys: Keys): boolean {
  return name === 'userArtifacts' && parentKeys.length === 1 && parentKeys[0] === 'capabilities';
}

/** True if a later A2A version could define `name`, which 1.0 lacks, in the message at `parentKeys`. */
export function isPossibleLaterMember(name: string, parentKeys: Keys): boolean {
  // The other members of a scheme, such as `type` and `flows`, are its 0.3 form.
  const isScheme = parentKeys.length === 2 && parentKeys[0] === 'securitySchemes';
  return (
    FIELD_NAME.test(name) && (isScheme ? name.endsWith('SecurityScheme') : !LEGACY_NAMES.has(name))
  );
}
