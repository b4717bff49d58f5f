import { domainToASCII } from 'node:url';
import { z } from 'zod';
import { ownerSchema } from '../auth/owner.js';
import { isLoopbackHost, parseAddress } from '../common/networks.js';
import { timestampSchema } from '../registry/entry.js';
import { httpUrlSchema, nameSchema } from '../platform/http/schemas.js';
import type { PublicKey } from '../domain/signatures/keys.js';
import {
  namespaceChangeSchema,
  resourceNamespaceSchema,
} from '../auth/namespaces/resource-namespace.js';

const MAX_DOMAINS = 100;
const MAX_OWNERS = 1000;

const domainSchema = z
  .string()
  .transform((text) => parseAddress(text)?.toString() ?? domainToASCII(text).replace(/\.$/, ''))
  .refine(
    (domain) => /^[\w-]+(\.[\w-]+)*$/.test(domain) || parseAddress(domain),
    'must be a domain such as example.com, which also covers its subdomains',
  );

const signerSettingsSchema = z.strictObject({
  domains: z
    .array(domainSchema)
    .min(1)
    .max(MAX_DOMAINS)
    .describe('An instance is verified only at one of these domains or their subdomains.'),
  owners: z
    .array(ownerSchema)
    .max(MAX_OWNERS)
    .optional()
    .describe(
      'The agents of these owners are also verified at endpoints that the signed card does not declare.',
    ),
  jwks: z.looseObject({}).optional().describe('Public keys to pin.'),
  jwksUrl: httpUrlSchema
    .refine(
      (url) => url.startsWith('https:') || isLoopbackHost(new URL(url).hostname),
      'must be https: an on-path attacker could replace keys sent over http',
    )
    .optional()
    .describe('The JWKS URL of the signer. An alternative to `jwks`.'),
  refreshInterval: z
    .int()
    .min(1)
    .max(86_400)
    .optional()
    .describe('Seconds between fetches of `jwksUrl`. Defaults to 5.'),
});

export const newSignerSchema = signerSettingsSchema.extend({
  name: nameSchema,
  namespace: resourceNamespaceSchema,
});
export const signerPatchSchema = signerSettingsSchema
  .partial()
  .extend({ namespace: namespaceChangeSchema });

export const signerSchema = z
  .object({
    name: z.string(),
    namespace: z.string().optional(),
    domains: z.array(z.string()),
    owners: z.array(z.string()),
    jwksUrl: z.string().optional(),
    refreshInterval: z.int().optional(),
    keys: z.array(
      z.object({ kid: z.string(), thumbprint: z.string(), expiresAt: timestampSchema.optional() }),
    ),
    fetchError: z
      .object({ message: z.string(), since: timestampSchema })
      .optional()
      .describe('Set while `jwksUrl` fails. The last fetched keys remain in use.'),
  })
  .meta({ id: 'Signer' });

export type NewSigner = z.infer<typeof newSignerSchema>;
export type SignerPatch = z.infer<typeof signerPatchSchema>;
export type SignerView = z.infer<typeof signerSchema>;

export function toKeyView({
  jwk: { kid, exp },
  thumbprint,
}: PublicKey): SignerView['keys'][number] {
  return {
    kid,
    thumbprint,
    ...(exp !== undefined && { expiresAt: new Date(exp * 1000).toISOString() }),
  };
}
