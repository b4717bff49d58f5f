/** The actions of changes. Webhook and audit filters use them, so they are a public contract. */
const VERBS_BY_KIND = {
  agent: [
    'registered',
    'updated',
    'suspended',
    'resumed',
    'deleted',
    'imported',
    'withdrawn',
    'scopes_required',
    'rules_applied',
  ],
  instance: [
    'healthy',
    'unhealthy',
    'unknown',
    'updated',
    'removed',
    'refresh_failed',
    'refresh_recovered',
  ],
  lease: ['released', 'expired'],
  card: ['refreshed', 'approved', 'rejected', 'reverified'],
  capability: ['unavailable', 'available'],
  namespace: ['created', 'updated', 'deleted'],
  client: ['created', 'updated', 'rotated', 'deleted'],
  session: ['offered', 'opened', 'closed', 'expired'],
  credential: ['set', 'deleted'],
  signer: ['created', 'updated', 'deleted', 'fetched', 'fetch_failed'],
  rule: ['created', 'updated', 'deleted'],
  webhook: ['created', 'updated', 'deleted', 'disabled'],
  source: ['created', 'updated', 'deleted', 'synced', 'sync_failed'],
  set: ['updated'],
  log: ['created', 'restored', 'gap'],
} as const;

type SubjectKind = keyof typeof VERBS_BY_KIND;

export type Action = {
  [Kind in SubjectKind]: `${Kind}.${(typeof VERBS_BY_KIND)[Kind][number]}`;
}[SubjectKind];

export const ACTIONS = Object.entries(VERBS_BY_KIND).flatMap(([kind, verbs]) =>
  verbs.map((verb) => `${kind}.${verb}` as Action),
);
