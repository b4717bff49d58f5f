import { z } from 'zod';
import { ownerSchema } from '../owner.js';
import { validateTlsMaterial } from '../../common/tls-material.js';
import { reportIssue } from '../../platform/config/setting-types.js';
import { scopesSchema, warningSchema } from '../../platform/http/schemas.js';
import { parseOriginOrPattern } from '../../platform/outbound/origin-pattern.js';
import { secureUrlSchema } from '../external/identity-file.js';
import { resourceNamespaceSchema } from '../namespaces/resource-namespace.js';

const MAX_HEADERS = 16;
const MAX_HEADER_LENGTH = 8192;
const MAX_OAUTH_VALUE_LENGTH = 2048;
const MAX_PEM_LENGTH = 32 * 1024;
/** These headers affect the routing or framing of a request. */
const RESERVED_HEADER =
  /^(host|connection|keep-alive|proxy-connection|upgrade|expect|te|trailer|transfer-encoding|http2-settings|content-.*)$/i;

const originSchema = z.string().transform((text, context) => {
  const parsed = parseOriginOrPattern(text);
  return 'error' in parsed ? reportIssue(context, parsed.error) : parsed.origin;
});

const headersSchema = z
  .record(
    z
      .string()
      .regex(/^[\w!#$%&'*+.^`|~-]{1,128}$/, 'is not a valid header name')
      .refine((name) => !RESERVED_HEADER.test(name), 'is a reserved header'),
    z
      .string()
      .trim()
      .max(MAX_HEADER_LENGTH)
      .regex(/^[ -~]+$/, 'must be one line of printable ASCII'),
  )
  .refine(
    (headers) => Object.keys(headers).length <= MAX_HEADERS,
    `must have at most ${MAX_HEADERS} headers`,
  )
  .transform((headers) =>
    Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
  );

const pemSchema = z.string().max(MAX_PEM_LENGTH);

/** RFC 6749, appendix A. */
const oauthValueSchema = z
  .string()
  .max(MAX_OAUTH_VALUE_LENGTH)
  .regex(/^[ -~]+$/, 'must be one line of printable ASCII');

const authMethodSchema = z.enum(['client_secret_basic', 'client_secret_post']);

const oauthInputSchema = z.strictObject({
  tokenUrl: secureUrlSchema.transform((url) => new URL(url).href),
  clientId: oauthValueSchema,
  clientSecret: oauthValueSchema.describe('Write-only.'),
  scopes: scopesSchema.default([]),
  audience: oauthValueSchema.optional(),
  resource: oauthValueSchema.optional().describe('RFC 8707.'),
  authMethod: authMethodSchema.default('client_secret_basic'),
});

export const credentialInputSchema = z
  .strictObject({
    origin: originSchema.describe(
      'The scheme, host and port to which the credential is sent. The first label of the host may be `*`.',
    ),
    owner: ownerSchema
      .optional()
      .describe(
        'The owner whose agents use it. If absent, it applies only to URLs that admins set.',
      ),
    namespace: resourceNamespaceSchema,
    headers: headersSchema.optional().describe('Write-only.'),
    oauth: oauthInputSchema
      .optional()
      .describe('A client for the client credentials grant. Its token is sent as a bearer token.'),
    ca: pemSchema.optional().describe('The only CAs to trust at this origin, as PEM.'),
    cert: pemSchema.optional().describe('A client certificate and its intermediates, as PEM.'),
    key: pemSchema.optional().describe("The certificate's private key, as PEM. Write-only."),
  })
  .superRefine(({ origin, headers = {}, oauth, ca, cert, key }, context) => {
    const addIssue = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    const tlsError = validateTlsMaterial({ ca, cert, key });
    const usesTls = Boolean(ca ?? cert);
    if (tlsError) addIssue(tlsError.part, tlsError.message);
    else if (usesTls && !origin.startsWith('https:'))
      addIssue('origin', 'must be https for ca or cert');
    else if (oauth && 'authorization' in headers)
      addIssue('headers', 'must not have Authorization together with oauth');
    else if (!usesTls && !oauth && Object.keys(headers).length === 0)
      addIssue('headers', 'is required unless there is oauth, a ca or a cert');
  });

const certificateSchema = z.object({ subject: z.string(), expiresAt: z.string() });

export const credentialSchema = z
  .object({
    name: z.string(),
    origin: z.string(),
    owner: z.string().optional(),
    namespace: z.string().optional(),
    headerNames: z.array(z.string()),
    oauth: z
      .object({
        tokenUrl: z.string().describe('With its query values redacted.'),
        clientId: z.string(),
        scopes: z.array(z.string()),
        audience: z.string().optional(),
        resource: z.string().optional(),
        authMethod: authMethodSchema,
      })
      .optional(),
    ca: z.array(certificateSchema),
    cert: certificateSchema.optional(),
  })
  .meta({ id: 'Credential' });

export const savedCredentialSchema = credentialSchema.extend({
  warnings: z.array(warningSchema).optional().describe('Present if a token request failed.'),
});

export const credentialListSchema = z.object({ credentials: z.array(credentialSchema) });

export type CredentialInput = z.output<typeof credentialInputSchema>;
export type CredentialView = z.infer<typeof credentialSchema>;
export type SavedCredential = z.infer<typeof savedCredentialSchema>;
