import { z } from 'zod';
import { nameSchema, scopesSchema } from '../platform/http/schemas.js';
import { namespaceAccessSchema } from './namespaces/namespace.js';
import { ownerSchema } from './owner.js';

const DAY_SECONDS = 86_400;

export const newClientSchema = z.strictObject({
  id: nameSchema,
  scopes: scopesSchema,
  owner: ownerSchema
    .optional()
    .describe('The team whose agents the client may modify. Defaults to `id`.'),
  ...namespaceAccessSchema.shape,
});

export const clientPatchSchema = newClientSchema.omit({ id: true }).partial();

export const rotationSchema = z.strictObject({
  graceSeconds: z
    .int()
    .min(0)
    .max(30 * DAY_SECONDS)
    .default(DAY_SECONDS)
    .describe('Seconds for which the old secret remains valid.'),
});

export const clientSchema = z
  .object({
    id: z.string(),
    owner: z.string(),
    scopes: z.array(z.string()),
    namespace: z.string(),
    readNamespaces: z.array(z.string()),
    createdAt: z.string(),
  })
  .meta({ id: 'Client' });

export const clientWithSecretSchema = clientSchema.extend({
  secret: z.string().describe('Returned only in this response.'),
  oldSecretExpiresAt: z.string().optional(),
});

export type NewClient = z.infer<typeof newClientSchema>;
export type ClientPatch = z.infer<typeof clientPatchSchema>;
export type Rotation = z.infer<typeof rotationSchema>;
export type ClientView = z.infer<typeof clientSchema>;
export type ClientWithSecret = z.infer<typeof clientWithSecretSchema>;
