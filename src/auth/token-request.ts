import { unescape } from 'node:querystring';
import { MAX_URL_LENGTH } from '../domain/cards/limits.js';

/** An error response in the format of RFC 6749, section 5.2. */
export class OAuthError extends Error {
  constructor(
    readonly status: number,
    readonly error: string,
    description: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(description);
  }
}

export interface TokenRequest {
  clientId: string;
  /** The candidate decodings of the secret: see `parseBasicCredentials`. */
  secrets: string[];
  scopes: string[];
  /** The audience of the token (RFC 8707). */
  resource?: string;
  /** Also requests a refresh token. */
  opensSession?: true;
}

export const LINK_GRANT = 'urn:rollcall:sign-in-link';

/** Authenticates with a sign-in link's code or a refresh token instead of a client secret. */
export interface SessionRequest {
  grant: typeof LINK_GRANT | 'refresh_token';
  code: string;
  /** May narrow the session's scopes for this token (RFC 6749, 6). */
  scopes: string[];
  resource?: string;
}

const MAX_FORM_BYTES = 16 * 1024;

/** The client secret may be in the form `body` or in a Basic `authorization` header. */
export function parseTokenRequest(body: Buffer, authorization = ''): TokenRequest | SessionRequest {
  if (body.length > MAX_FORM_BYTES)
    throw createInvalidRequestError(
      `The form has ${body.length} bytes; the maximum is ${MAX_FORM_BYTES}.`,
    );
  const form = new URLSearchParams(body.toString());
  const getField = (name: string): string => {
    const [value = '', ...duplicates] = form.getAll(name);
    if (duplicates.length > 0)
      throw createInvalidRequestError(`The parameter ${name} is duplicated.`);
    return value;
  };

  const grantType = getField('grant_type');
  if (!grantType)
    throw createInvalidRequestError('Send a URL-encoded form with grant_type=client_credentials.');
  const scopes = getField('scope').split(' ').filter(Boolean);
  const resource = parseResource(form.getAll('resource'));
  if (grantType === LINK_GRANT)
    return { grant: grantType, code: getField('code'), scopes, resource };
  if (grantType === 'refresh_token')
    return { grant: grantType, code: getField('refresh_token'), scopes, resource };
  if (grantType !== 'client_credentials') {
    throw new OAuthError(400, 'unsupported_grant_type', 'Use grant_type=client_credentials.');
  }
  const basic = parseBasicCredentials(authorization);
  if (basic && getField('client_secret'))
    throw createInvalidRequestError(
      'Send the secret in the form or as Basic authentication, not both.',
    );
  return {
    ...(basic ?? { clientId: getField('client_id'), secrets: [getField('client_secret')] }),
    scopes,
    resource,
    ...(getField('session') === 'true' && { opensSession: true }),
  };
}

/**
 * A token has one audience, so that no recipient can replay it against another. An empty value is
 * rejected, or an unset variable would yield a registry token that is then sent to an agent.
 */
function parseResource([resource, ...others]: string[]): string | undefined {
  if (resource === undefined) return undefined;
  if (others.length > 0)
    throw new OAuthError(400, 'invalid_target', 'Request a separate token for each resource.');
  if (resource.length <= MAX_URL_LENGTH && URL.canParse(resource) && !/[#\s\p{Cc}]/u.test(resource))
    return resource;
  throw new OAuthError(
    400,
    'invalid_target',
    `The parameter resource must be an absolute URI of at most ${MAX_URL_LENGTH} characters, without a fragment.`,
  );
}

/** RFC 6749 form-encodes both parts first, but curl and most HTTP libraries do not. */
function parseBasicCredentials(authorization: string): Omit<TokenRequest, 'scopes'> | undefined {
  const encoded = /^basic +(\S+)$/i.exec(authorization)?.[1];
  if (!encoded) return undefined;
  const [id = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  const secret = rest.join(':');
  return { clientId: unescape(id), secrets: [secret, unescape(secret.replaceAll('+', ' '))] };
}

function createInvalidRequestError(description: string): OAuthError {
  return new OAuthError(400, 'invalid_request', description);
}
