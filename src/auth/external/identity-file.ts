import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { parseDocument } from '../../domain/cards/document.js';
import { parseHttpUrl } from '../../domain/cards/urls.js';
import { isLoopbackHost } from '../../common/networks.js';
import { OperatorError } from '../../common/operator-error.js';
import { getErrorMessage } from '../../common/problem.js';
import { scopesSchema } from '../../platform/http/schemas.js';
import { validate } from '../../platform/http/validation.js';
import { namespaceAccessSchema } from '../namespaces/namespace.js';
import { ownerSchema, REALM_PATTERN } from '../owner.js';
import { ADMIN } from '../scopes.js';
import { TOKEN_ISSUER } from '../token-issuer.js';
import type { Grant } from './claim-mapping.js';

export const CERTIFICATE_REALM = 'cert';

const MAX_ISSUERS = 50;
const MAX_GRANTS = 1000;
const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';
const SECURE_URL_MESSAGE = 'must be an https URL, or an http one on loopback';

/** The defaults with which a pod verifies the tokens of its own cluster. */
const KUBERNETES_DEFAULTS = {
  issuer: 'https://kubernetes.default.svc.cluster.local',
  jwksUrl: 'https://kubernetes.default.svc/openid/v1/jwks',
  caFile: `${SERVICE_ACCOUNT_DIRECTORY}/ca.crt`,
  tokenFile: `${SERVICE_ACCOUNT_DIRECTORY}/token`,
  ownerClaim: '/kubernetes.io/namespace',
};

function isSecureUrl(text: string): boolean {
  const url = parseHttpUrl(text);
  return url instanceof URL && (url.protocol === 'https:' || isLoopbackHost(url.hostname));
}

function createOneOrMoreSchema<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess(
    (value) => [value ?? []].flat(),
    z.array(item).min(1, 'must have at least one value'),
  );
}

export const secureUrlSchema = z.string().refine(isSecureUrl, SECURE_URL_MESSAGE);
const textSchema = z.string().min(1);
const patternSchema = z
  .union([textSchema, z.boolean()], { error: 'must be a string: put a number in quotes' })
  .transform(String)
  .refine((value) => value.split('*').length <= 2, 'must contain at most one *');
const patternsSchema = createOneOrMoreSchema(patternSchema);

function createGrantsSchema(claim: z.ZodType<string, string>): z.ZodType<Grant[]> {
  const grant = z
    .strictObject({
      when: z.record(claim, patternsSchema).default({}),
      scopes: scopesSchema.default([]),
      owner: ownerSchema.optional(),
      ...namespaceAccessSchema.shape,
    })
    // An extra dash in YAML splits a grant in two, which leaves `scopes` without a `when`.
    .refine(({ when, scopes }) => Object.keys(when).length > 0 || !scopes.includes(ADMIN), {
      error: 'must have a "when" condition to grant the scope "admin"',
    });
  return z.array(grant).max(MAX_GRANTS).default([]);
}

const signInSchema = z.strictObject({
  clientId: textSchema,
  scopes: scopesSchema.default(['openid']),
  parameters: z.record(textSchema, z.string()).default({}),
  authorizationEndpoint: secureUrlSchema.optional(),
  tokenEndpoint: secureUrlSchema.optional(),
  revocationEndpoint: secureUrlSchema.optional(),
});

const issuerSchema = z
  .strictObject({
    name: z
      .string()
      .regex(REALM_PATTERN, 'must be up to 32 lower-case letters, digits and hyphens')
      .refine((name) => name !== CERTIFICATE_REALM, 'is reserved for client certificates'),
    type: z.enum(['oidc', 'kubernetes']).default('oidc'),
    issuer: textSchema.refine((issuer) => issuer !== TOKEN_ISSUER, 'is the built-in issuer'),
    audience: createOneOrMoreSchema(textSchema),
    jwksUrl: secureUrlSchema.optional(),
    caFile: textSchema.optional(),
    tokenFile: textSchema.optional(),
    keyRefreshSeconds: z.number().min(1).max(86_400).default(300),
    allowIdTokens: z.boolean().default(false),
    subjectClaim: textSchema.default('sub'),
    ownerClaim: textSchema.optional(),
    tokenScopes: scopesSchema.default([]),
    grants: createGrantsSchema(textSchema),
    signIn: signInSchema.optional(),
  })
  .refine(({ issuer, jwksUrl }) => jwksUrl ?? isSecureUrl(issuer), {
    path: ['issuer'],
    error: SECURE_URL_MESSAGE,
  })
  .refine(({ grants, tokenScopes }) => grants.length + tokenScopes.length > 0, {
    error: 'must have grants or tokenScopes, or its tokens get no scopes',
  })
  .refine(
    ({ jwksUrl, signIn }) =>
      !jwksUrl || !signIn || (signIn.authorizationEndpoint && signIn.tokenEndpoint),
    {
      path: ['signIn'],
      error: 'must have authorizationEndpoint and tokenEndpoint, since jwksUrl disables discovery',
    },
  );

function withTypeDefaults(issuer: unknown): unknown {
  const isKubernetes = (issuer as { type?: unknown } | null)?.type === 'kubernetes';
  return isKubernetes ? { ...KUBERNETES_DEFAULTS, ...(issuer as object) } : issuer;
}

const certificateClaimSchema = z
  .string()
  .regex(/^(uri|dns|email|cn|o|ou)$/, 'must be one of uri, dns, email, cn, o, ou');

const identityFileSchema = z.strictObject({
  issuers: z
    .array(z.preprocess(withTypeDefaults, issuerSchema))
    .max(MAX_ISSUERS)
    .superRefine((issuers, context) => {
      for (const key of ['name', 'issuer'] as const) {
        const values = issuers.map((issuer) => issuer[key]);
        const index = values.findIndex((value, valueIndex) => values.indexOf(value) < valueIndex);
        if (index >= 0)
          context.addIssue({ code: 'custom', path: [index, key], message: 'is a duplicate' });
      }
    })
    .default([]),
  certificates: z
    .strictObject({
      ownerClaim: certificateClaimSchema.optional(),
      grants: createGrantsSchema(certificateClaimSchema),
    })
    .optional(),
});

export type IssuerConfig = z.output<typeof issuerSchema>;
export type IdentityFile = z.output<typeof identityFileSchema>;

/**
 * Parses `bytes` as YAML or JSON. Relative file paths are resolved from the directory of `path`.
 */
export function parseIdentityFile(bytes: Buffer, path: string): IdentityFile {
  try {
    const file = validate(identityFileSchema, parseDocument(bytes, 'yaml').value);
    for (const issuer of file.issuers) {
      issuer.caFile &&= resolve(dirname(path), issuer.caFile);
      issuer.tokenFile &&= resolve(dirname(path), issuer.tokenFile);
    }
    return file;
  } catch (error) {
    throw new OperatorError(`ROLLCALL_IDENTITY_FILE (${path}): ${getErrorMessage(error)}`);
  }
}
