/** The item kinds, in dependency order, which is the order in which they are applied. */
export const KINDS = [
  'namespace',
  'signer',
  'rule',
  'client',
  'webhook',
  'source',
  'agent',
] as const;

export type Kind = (typeof KINDS)[number];
export type ResourceKind = Exclude<Kind, 'agent'>;

/** The kinds that decide who may register or see an agent. */
export const POLICY_KINDS: readonly Kind[] = ['namespace', 'signer', 'rule'];
/** The kinds that add agents to discovery. */
export const PUBLISHING_KINDS: readonly Kind[] = ['source', 'agent'];

/** Returns the catalogue member that lists items of `kind`, which is also their route. */
export function getSectionName(kind: Kind): string {
  return `${kind}s`;
}

export function getIdMember(kind: ResourceKind): string {
  return kind === 'client' ? 'id' : 'name';
}
