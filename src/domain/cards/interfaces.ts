import { Problem } from '../../common/problem.js';
import { truncate } from '../../common/text.js';
import { isA2aBinding, type DeclaredInterface, type Dialect, type Protocol } from './card.js';
import { isObject } from './document.js';
import type { Field } from './field.js';
import { MAX_INDEXED_NAME, MAX_INTERFACES } from './limits.js';

const BINDING_BY_SPELLING = new Map([
  ['jsonrpc', 'JSONRPC'],
  ['jsonrpc20', 'JSONRPC'],
  ['httpjson', 'HTTP+JSON'],
  ['rest', 'HTTP+JSON'],
  ['grpc', 'GRPC'],
]);

export function normaliseBinding(name: string): string {
  const spelling = name.toLowerCase().replace(/[^a-z0-9]/g, '');
  return BINDING_BY_SPELLING.get(spelling) ?? truncate(name, MAX_INDEXED_NAME);
}

/** Returns `major.minor`, since A2A ignores the patch number. */
export function normaliseProtocolVersion(text: string): string | undefined {
  const match = /^v?(\d{1,4})(?:\.(\d{1,4}))?(?:$|[.+-])/i.exec(text);
  return match ? `${match[1]}.${match[2] ?? 0}` : undefined;
}

export function detectDialect(card: Field): Dialect {
  const hasAny = (...names: string[]): boolean => names.some((name) => card.has(name));
  if (card.has('supportedInterfaces')) return '1.0';
  if (hasAny('protocolVersion', 'preferredTransport')) {
    const declared = isObject(card.value)
      ? (card.value.protocolVersion ?? card.value.protocol_version)
      : undefined;
    const version = typeof declared === 'string' ? normaliseProtocolVersion(declared) : undefined;
    return version === '0.1' || version === '0.2' ? version : '0.3';
  }
  const { value: capabilities } = card.get('capabilities');
  if (Array.isArray(capabilities)) return 'capability-list';
  if (capabilities === undefined && hasAny('supportedProtocols', 'constraints'))
    return 'capability-list';
  // A2A has required protocolVersion since 0.2.5, and dropped `authentication` after 0.1.
  return card.has('authentication') ? '0.1' : '0.2';
}

/** The protocol that is assumed if the card declares none. */
export function getDefaultProtocol(dialect: Dialect): Protocol {
  return { binding: 'JSONRPC', version: dialect === 'capability-list' ? '0.1' : dialect };
}

/** Returns at least one interface, the preferred first. Its `url` may be empty. */
export function readInterfaces(card: Field, dialect: Dialect): DeclaredInterface[] {
  const fallback = getDefaultProtocol(dialect);
  const declaredVersion = readVersion(card.get('protocolVersion').warnIfMissing(dialect === '0.3'));
  const topLevel: Protocol = {
    binding: readBinding(card.get('preferredTransport')) ?? fallback.binding,
    version: declaredVersion ?? (dialect === '1.0' ? '0.3' : fallback.version),
  };
  const supported = card.get('supportedInterfaces').readItems();
  const additional = card.get('additionalInterfaces').readItems();
  const interfaceCount = supported.length + additional.length;
  if (interfaceCount > MAX_INTERFACES) {
    const field = supported.length > 0 ? 'supportedInterfaces' : 'additionalInterfaces';
    const detail = `The card has ${interfaceCount} interfaces, and the limit is ${MAX_INTERFACES}.`;
    throw new Problem('too_large', detail, { field });
  }

  const supportedFallback = { ...fallback, version: declaredVersion ?? fallback.version };
  const url = getTopLevelUrl(card).warnIfMissing(
    supported.length === 0 && dialect !== 'capability-list',
  );
  return [
    ...supported.map((entry) => readInterface(entry, supportedFallback, true)),
    ...(url.isPresent || supported.length === 0 ? [buildInterface(url, topLevel)] : []),
    ...additional.map((entry) => readInterface(entry, topLevel, false)),
  ];
}

/** Returns `url`, or the `endpoint` member that some hand-written cards use instead. */
function getTopLevelUrl(card: Field): Field {
  if (card.has('url') || !card.has('endpoint')) return card.get('url');
  const endpoint = card.get('endpoint');
  return isObject(endpoint.value) ? endpoint.get('url') : endpoint;
}

function readInterface(entry: Field, fallback: Protocol, isV1: boolean): DeclaredInterface {
  if (!isObject(entry.value)) {
    entry.warnWrongType('an object');
    return buildInterface(entry, fallback);
  }
  const binding =
    readBinding(entry.get('protocolBinding').warnIfMissing(isV1)) ??
    readBinding(entry.get('transport'));
  const version = readVersion(entry.get('protocolVersion').warnIfMissing(isV1));
  const protocol = { binding: binding ?? fallback.binding, version: version ?? fallback.version };
  return buildInterface(entry.get('url').warnIfMissing(), protocol, entry.get('tenant').readText());
}

function buildInterface(
  url: Field,
  { binding, version }: Protocol,
  tenant = '',
): DeclaredInterface {
  return { binding, version, url: url.readText() ?? '', tenant, path: url.path };
}

function readBinding(field: Field): string | undefined {
  const declared = field.readText();
  if (declared === undefined) return undefined;
  const binding = normaliseBinding(declared);
  if (!isA2aBinding(binding)) field.warn('custom_binding', 'This is not one of the A2A bindings.');
  else if (binding !== declared) field.warn('misspelt_binding', `A2A spells this "${binding}".`);
  return binding;
}

function readVersion(field: Field): string | undefined {
  const declared = field.readText();
  if (declared === undefined) return undefined;
  const version = normaliseProtocolVersion(declared);
  if (!version) field.warnWrongType('a version such as "1.0"');
  return version;
}
