/**
 * The allow-list of an object: the names of the fields that are copied whole, and the allow-lists
 * of nested objects. A nested allow-list also applies to each item of an array.
 */
type FieldList = readonly (string | { readonly [name: string]: FieldList })[];

const FAILURE: FieldList = ['message', 'since'];
const DEPRECATION: FieldList = ['sunset', 'successor', 'message'];
const CERTIFICATE: FieldList = ['subject', 'expiresAt'];

const ATTESTATION: FieldList = [
  'digest',
  'kids',
  'isRollback',
  {
    signers: ['name', 'domains', 'thumbprints', 'owners'],
    verification: [
      'outcome',
      'signer',
      'kid',
      'reason',
      {
        signatures: [
          'signer',
          'kid',
          'thumbprint',
          'form',
          'uncovered',
          'blocking',
          'declaredPartial',
        ],
      },
    ],
  },
];

/**
 * The fields that the audit trail and webhooks expose, by record kind. docs/events.md lists the
 * same.
 */
export const FIELDS_BY_KIND: Record<string, FieldList> = {
  agent: [
    'id',
    'owner',
    'visibility',
    'scopes',
    'requiredScopes',
    'revisions',
    'requiresSignature',
    'trafficSplit',
    'createdAt',
    {
      origin: ['source', 'id', 'isAdjusted', 'trafficSplit', { deprecation: DEPRECATION }],
      deprecation: DEPRECATION,
      held: ['digest', 'since', 'isRejected'],
      capabilityReviews: ['digest', 'cardDigest', 'capabilities', 'status', 'since'],
      attestations: ATTESTATION,
      overrides: ['instanceId', 'draining', 'drainExpiresAt', 'priority', 'weight'],
      suspension: ['since', 'reason'],
      departure: [
        'reason',
        'at',
        'lastSeenAt',
        'lastUrl',
        'lastEndpointSource',
        'lastHealthReason',
        'lastInstanceId',
        'lastReport',
        'lastCapabilities',
      ],
    },
  ],
  instance: [
    'agentId',
    'id',
    'url',
    'tenant',
    'probeInterval',
    'chosenBy',
    'priority',
    'weight',
    'labels',
    'health',
    'reason',
    'since',
    'servedName',
    { probe: ['http'], refreshError: FAILURE, maskedStatus: ['health', 'reason'] },
  ],
  lease: [
    'id',
    'agentId',
    'instanceId',
    'ordinal',
    'ttl',
    'cardDigest',
    'cardUrl',
    'isPinned',
    'capabilities',
    'endpointSource',
    { protocols: ['binding', 'version'], violation: ['rule', ...FAILURE], report: FAILURE },
  ],
  card: ['digest', 'name', 'version'],
  namespace: [
    'id',
    'dnsNetworks',
    'anonymousReads',
    'offlineRetentionSeconds',
    { quotas: ['agents', 'instances', 'watchers'] },
  ],
  client: ['id', 'owner', 'scopes', 'namespace', 'readNamespaces', 'nonce', 'createdAt'],
  session: ['id', 'clientId', 'state', 'scopes', 'expiresAt'],
  credential: [
    'id',
    'namespace',
    'origin',
    'owner',
    'ca',
    'cert',
    { oauth: ['tokenUrl', 'clientId', 'scopes', 'audience', 'resource', 'authMethod'] },
    { summary: [{ ca: CERTIFICATE, cert: CERTIFICATE }] },
  ],
  signer: [
    'id',
    'namespace',
    'domains',
    'owners',
    'jwksUrl',
    'refreshInterval',
    { keys: ['jwk', 'thumbprint'], fetchError: FAILURE },
  ],
  rule: [
    'id',
    'namespace',
    {
      rule: [
        'name',
        'type',
        'namespace',
        'owners',
        'capabilities',
        'capability',
        'signers',
        'owner',
        'hosts',
        'scope',
      ],
    },
  ],
  webhook: ['id', 'namespace', 'events', 'agents', 'owners', 'format', 'isDisabled', 'startSeq'],
  capability: [
    'agentId',
    'namespace',
    'owner',
    'capabilities',
    'reason',
    'message',
    'url',
    'providers',
  ],
  set: ['id', 'name', 'namespace', 'owner', { members: ['kind', 'namespace', 'id', 'leaseId'] }],
  source: [
    'id',
    'namespace',
    'remoteNamespace',
    'type',
    'url',
    'owner',
    'interval',
    'visibility',
    'probe',
    'clientId',
    'selector',
    { state: ['since', 'error', 'replica', 'skippedCount', { skipped: ['name', 'reason'] }] },
  ],
};

/** Copies the allowed fields of `record`. Of a `kind` without an allow-list, only `id` is copied. */
export function pickRecordFields(kind: string, record: object): unknown {
  return pickFields(record, FIELDS_BY_KIND[kind] ?? ['id']);
}

function pickFields(value: unknown, fields: FieldList): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => pickFields(item, fields));
  const picked: Record<string, unknown> = {};
  for (const [name, member] of Object.entries(value)) {
    const nested = fields.find((field) => typeof field === 'object' && Object.hasOwn(field, name));
    if (typeof nested === 'object') picked[name] = pickFields(member, nested[name] ?? []);
    else if (fields.includes(name)) picked[name] = member;
  }
  return picked;
}
