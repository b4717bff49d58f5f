import type { z } from 'zod';
import { clientPatchSchema, newClientSchema } from '../../auth/clients.schemas.js';
import { Problem } from '../../common/problem.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { readJwks } from '../../domain/signatures/keys.js';
import { newWebhookSchema, webhookPatchSchema } from '../../events/webhooks/webhooks.schemas.js';
import { ruleSchema } from '../../ingestion/admission/rules.schemas.js';
import { newSourceSchema, sourcePatchSchema } from '../../ingestion/sources/sources.schemas.js';
import {
  namespacePatchSchema,
  newNamespaceSchema,
} from '../../registry/namespaces/namespaces.schemas.js';
import {
  newSignerSchema,
  signerPatchSchema,
  toKeyView,
} from '../../verification/signers.schemas.js';
import type { ResourceKind } from './kinds.js';

export type Members = Record<string, unknown>;

/** Describes a kind of named resource that admins manage. */
export interface ResourceDefinition {
  schema: z.ZodType<Members>;
  /** Absent if an update replaces the resource. A value that it rejects cannot be changed. */
  patchSchema?: z.ZodObject;
  /** The members of a list entry that an item does not set. */
  statusMembers?: string[];
  /** The values that the registry gives to omitted members. */
  getDefaults?(item: Members): Members;
  /** The members that must be sent, but whose stored value the list does not show. */
  getWriteOnlyMembers?(item: Members): Members;
  /** Converts the members of `item` that the list shows in another form. */
  toListEntry?(item: Members): Promise<Members>;
}

export const RESOURCE_DEFINITIONS: Record<ResourceKind, ResourceDefinition> = {
  namespace: {
    schema: newNamespaceSchema,
    patchSchema: namespacePatchSchema,
    statusMembers: ['agents'],
    getDefaults: () => ({ anonymousReads: 'none' }),
    // In `default`, the list shows the server's setting if the option is not stored.
    getWriteOnlyMembers: ({ name, anonymousReads }) =>
      name === DEFAULT_NAMESPACE && !anonymousReads ? { anonymousReads: null } : {},
  },
  signer: {
    schema: newSignerSchema,
    patchSchema: signerPatchSchema,
    statusMembers: ['fetchError', 'keys'],
    getDefaults: () => ({ owners: [], refreshInterval: 5 }),
    async toListEntry({ jwks, ...signer }) {
      if (!jwks === !signer.jwksUrl)
        throw new Problem('invalid_request', 'Set exactly one of "jwks" and "jwksUrl".');
      if (!jwks) return signer;
      return { ...signer, refreshInterval: undefined, keys: (await readJwks(jwks)).map(toKeyView) };
    },
  },
  rule: { schema: ruleSchema },
  client: {
    schema: newClientSchema,
    patchSchema: clientPatchSchema,
    statusMembers: ['createdAt'],
    getDefaults: ({ id }) => ({ owner: id, namespace: DEFAULT_NAMESPACE, readNamespaces: [] }),
  },
  webhook: {
    schema: newWebhookSchema,
    patchSchema: webhookPatchSchema,
    statusMembers: ['delivery'],
    getDefaults: () => ({ events: [], agents: [], owners: [], format: 'standard' }),
    getWriteOnlyMembers: ({ secret }) => (secret ? { secret } : {}),
  },
  source: {
    schema: newSourceSchema,
    patchSchema: sourcePatchSchema,
    statusMembers: ['state'],
    getDefaults: ({ name }) => ({
      owner: `source/${String(name)}`,
      interval: 300,
      visibility: 'internal',
    }),
    getWriteOnlyMembers: ({ clientSecret }) => (clientSecret ? { clientSecret } : {}),
  },
};
