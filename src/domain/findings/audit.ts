import type { Card } from '../cards/card.js';
import { isObject } from '../cards/document.js';
import type { Field } from '../cards/field.js';
import { isLoopbackHost } from '../../common/networks.js';
import { getSecurityRequirements } from './deviations.js';
import { createFinding, type Finding } from './finding.js';
import { getTextPath, type CardText } from './texts.js';

/** Yields the findings of a pre-production security review of `card`. */
export function* auditCard(card: Card, root: Field, endpoint?: string): Generator<Finding> {
  const isCapabilityList = card.profile.dialect === 'capability-list';

  if (!card.profile.declaresSecurity) {
    const path = isCapabilityList ? 'authentication' : 'securitySchemes';
    yield createFinding(
      'warning',
      'no_authentication',
      path,
      'The card declares no authentication.',
    );
  } else {
    const emptyRequirement = getSecurityRequirements(root).find(
      (requirement) => requirement.getKeys().length === 0,
    );
    const requiredField = root.get('authentication').get('required');
    const path = requiredField.value === false ? requiredField.path : emptyRequirement?.path;
    if (path)
      yield createFinding('warning', 'anonymous_access', path, 'This makes credentials optional.');
  }

  for (const { url, path } of card.interfaces) {
    const finding = checkHttps(url, path);
    if (finding) yield finding;
  }
  if (endpoint !== undefined && !card.interfaces.some(({ url }) => isSameOrigin(url, endpoint))) {
    const finding = checkHttps(endpoint, '', 'The registered endpoint');
    if (finding) yield finding;
  }

  const rateLimit = root.get('constraints').get('rateLimitRpm').readText();
  if (!(Number(rateLimit) > 0)) {
    // Only the `capability-list` dialect has a rate limit field, so others get `info`.
    const severity = isCapabilityList ? 'warning' : 'info';
    const message = 'The card states no rate limit.';
    yield createFinding(severity, 'no_rate_limit', 'constraints.rate_limit_rpm', message);
  }

  for (const capability of getListedCapabilities(root)) {
    if (!isObject(capability.get('inputSchema').value)) {
      const message = 'This capability has no "input_schema".';
      yield createFinding('warning', 'no_input_schema', capability.path, message);
    }
  }

  const contactFields = isCapabilityList ? ['contact'] : ['url', 'contact'];
  if (!card.profile.provider) {
    yield createFinding('warning', 'no_provider', 'provider', 'The card names no organization.');
  } else if (!contactFields.some((name) => root.get('provider').get(name).value)) {
    const message = `The provider has no "${contactFields[0]}" field.`;
    yield createFinding('warning', 'no_provider_contact', 'provider', message);
  }
}

/** Clients send credentials to the URLs in a security scheme. */
export function checkSchemeUrl(cardText: CardText): Finding | undefined {
  const isSchemeUrl =
    /^security_?schemes$/i.test(String(cardText.keys[0])) && /url$/i.test(cardText.key);
  return isSchemeUrl ? checkHttps(cardText.text, getTextPath(cardText)) : undefined;
}

export function getListedCapabilities(root: Field): Field[] {
  const capabilities = root.get('capabilities');
  return Array.isArray(capabilities.value) ? capabilities.readItems() : [];
}

function checkHttps(text: string, path: string, subject = 'This'): Finding | undefined {
  const url = URL.parse(text);
  if (url?.protocol !== 'http:') return undefined;
  const severity = isLoopbackHost(url.hostname) ? 'info' : 'warning';
  return createFinding(severity, 'not_https', path, `${subject} uses http, not https.`);
}

function isSameOrigin(a: string, b: string): boolean {
  return URL.parse(a)?.origin === URL.parse(b)?.origin;
}
