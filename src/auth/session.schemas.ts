import { z } from 'zod';
import { ANONYMOUS_READS } from './namespaces/namespace.js';

const signInIssuerSchema = z.object({
  name: z.string(),
  issuer: z.string(),
  audience: z.array(z.string()).describe("A token's `aud` must contain one of these."),
  clientId: z.string().describe('A public client, for the code flow with PKCE.'),
  scopes: z.array(z.string()),
  parameters: z
    .record(z.string(), z.string())
    .describe('Extra parameters for the authorisation and token requests, such as `resource`.'),
  authorizationEndpoint: z.string(),
  tokenEndpoint: z.string(),
  revocationEndpoint: z.string().optional().describe('RFC 7009.'),
});

export const signInSchema = z.object({
  anonymousReads: z.enum(ANONYMOUS_READS).describe('Of the default namespace.'),
  issuers: z.array(signInIssuerSchema),
});

export const identitySchema = z.object({
  id: z.string(),
  owner: z.string(),
  scopes: z.array(z.string()),
  namespace: z.string(),
  readNamespaces: z.array(z.string()),
  isReadImplied: z
    .literal(true)
    .optional()
    .describe("Set if the token reads without its owner's privileges."),
  expiresAt: z.string(),
});

export type SignInIssuer = z.infer<typeof signInIssuerSchema>;
export type SignIn = z.infer<typeof signInSchema>;
export type IdentityView = z.infer<typeof identitySchema>;
