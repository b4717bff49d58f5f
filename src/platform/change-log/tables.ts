import type { Prisma } from '../database/generated/client.js';

export type ColumnType = 'text' | 'json' | 'int' | 'float8' | 'boolean' | 'timestamptz';

export interface Table {
  key: readonly string[];
  /** The columns that changes write. Other columns keep their value, or get their default. */
  columns: Readonly<Record<string, ColumnType>>;
  /** SQL expressions for other columns, which apply only when a row is inserted. */
  initialValues?: Readonly<Record<string, string>>;
}

/** `Column` comes from the Prisma schema, so that a column that is missing here fails to compile. */
function defineTable<Column extends string>(
  key: NoInfer<Column>[],
  columns: Record<Column, ColumnType>,
  initialValues?: Table['initialValues'],
): Table {
  return { key, columns, initialValues };
}

type RenewalColumn = 'renewedAt' | 'renewedSeconds' | 'lapsed';

/** The tables that change only through the log. */
export const TABLES = {
  agents: defineTable<Prisma.AgentScalarFieldEnum>(['id'], {
    id: 'text',
    owner: 'text',
    origin: 'json',
    visibility: 'text',
    scopes: 'json',
    requiredScopes: 'json',
    revisions: 'json',
    held: 'json',
    capabilityReviews: 'json',
    attestations: 'json',
    requiresSignature: 'boolean',
    overrides: 'json',
    suspension: 'json',
    createdAt: 'timestamptz',
    departure: 'json',
    trafficSplit: 'json',
    deprecation: 'json',
  }),
  cards: defineTable<Prisma.CardScalarFieldEnum>(['agentId', 'digest'], {
    agentId: 'text',
    digest: 'text',
    text: 'text',
    profile: 'json',
    profileVersion: 'int',
    searchTerms: 'text',
    registeredAt: 'timestamptz',
    registeredBy: 'text',
  }),
  instances: defineTable<Prisma.InstanceScalarFieldEnum>(['agentId', 'id'], {
    agentId: 'text',
    id: 'text',
    url: 'text',
    tenant: 'text',
    probe: 'json',
    probeInterval: 'float8',
    chosenBy: 'text',
    priority: 'int',
    weight: 'int',
    labels: 'json',
    health: 'text',
    reason: 'text',
    since: 'timestamptz',
    refreshError: 'json',
    servedName: 'text',
    maskedStatus: 'json',
  }),
  leases: defineTable<Exclude<Prisma.LeaseScalarFieldEnum, RenewalColumn>>(
    ['id'],
    {
      id: 'text',
      agentId: 'text',
      instanceId: 'text',
      ordinal: 'int',
      ttl: 'int',
      cardDigest: 'text',
      cardUrl: 'text',
      isPinned: 'boolean',
      protocols: 'json',
      capabilities: 'json',
      endpointSource: 'text',
      violation: 'json',
      report: 'json',
    },
    // Reads the clock once for a statement. The table's trigger would read it for each row.
    { renewedSeconds: '(SELECT seconds FROM clock_reading)' },
  ),
  resources: defineTable<Prisma.ResourceScalarFieldEnum>(['kind', 'id'], {
    kind: 'text',
    id: 'text',
    document: 'json',
  }),
} satisfies Record<string, Table>;

export type TableName = keyof typeof TABLES;

export function formatColumnList(columns: readonly string[], prefix = ''): string {
  return columns.map((column) => `${prefix}"${column}"`).join(', ');
}
