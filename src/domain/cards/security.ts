import { isObject } from './document.js';
import type { Field } from './field.js';

const NO_AUTHENTICATION = /^(none|public|anonymous|open)$/i;
const SCHEME_WRAPPER = /security_?scheme$/i;

/** True if `card` declares authentication, in the syntax of any dialect. */
export function readSecurity(card: Field): boolean {
  const requirements = [
    ...card.get('securityRequirements').readItems(),
    ...card.get('security').readItems(),
  ];
  const declarations = [
    hasSchemes(card.get('securitySchemes')),
    requirements.some((requirement) => requirement.getKeys().length > 0),
    hasLegacyAuthentication(card.get('authentication')),
  ];
  return declarations.includes(true);
}

function hasSchemes(schemes: Field): boolean {
  if (!isObject(schemes.value)) {
    schemes.warnWrongType('an object');
    return Array.isArray(schemes.value) && schemes.value.length > 0;
  }
  for (const scheme of schemes.getMembers()) {
    if (scheme.get('scheme').has('$case')) {
      const message = "This is the JavaScript SDK's internal form, which other SDKs cannot read.";
      scheme.warn('sdk_internal_form', message);
    } else if (!scheme.has('type') && !scheme.getKeys().some((key) => SCHEME_WRAPPER.test(key))) {
      scheme.warn('unknown_scheme', 'This security scheme does not declare its type.');
    }
  }
  return schemes.getKeys().length > 0;
}

/** `{schemes: [...]}` in A2A 0.1, `{type: ...}` in the capability-list dialect, or a bare name. */
function hasLegacyAuthentication(authentication: Field): boolean {
  const schemes = isObject(authentication.value)
    ? [...authentication.get('schemes').readItems(), authentication.get('type')]
    : [authentication];
  return schemes.some(({ value }) =>
    typeof value === 'string' ? value !== '' && !NO_AUTHENTICATION.test(value) : isObject(value),
  );
}
