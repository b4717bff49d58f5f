import { z } from 'zod';
import { Problem } from '../common/problem.js';
import { quote } from '../common/text.js';
import { secureUrlSchema, type IssuerConfig } from './external/identity-file.js';
import { ADMIN, READ, WRITE } from './scopes.js';

export const RESOURCE_METADATA_PATH = '/.well-known/oauth-protected-resource';
export const SERVER_METADATA_PATH = '/.well-known/oauth-authorization-server';
export const JWKS_PATH = '/.well-known/jwks.json';

/** The value of `?issuer=` that selects Rollcall's own issuer. */
const BUILT_IN_ISSUER_NAME = 'built-in';

export const resourceMetadataSchema = z.object({
  resource: z.string(),
  resource_name: z.string(),
  authorization_servers: z.array(z.string()),
  bearer_methods_supported: z.array(z.string()),
  scopes_supported: z.array(z.string()).optional(),
});
export type ResourceMetadata = z.infer<typeof resourceMetadataSchema>;

export const serverMetadataSchema = z.object({
  issuer: z.string(),
  authorization_endpoint: z.string(),
  token_endpoint: z.string(),
  jwks_uri: z.string(),
  response_types_supported: z.array(z.string()),
  grant_types_supported: z.array(z.string()),
  token_endpoint_auth_methods_supported: z.array(z.string()),
  scopes_supported: z.array(z.string()),
});
export type ServerMetadata = z.infer<typeof serverMetadataSchema>;

export interface AuthorizationServer {
  name: string;
  issuer: string;
  /** The scopes that a client should request. If empty, the client chooses. */
  scopes: string[];
}

export interface DiscoveredIssuer {
  config: IssuerConfig;
  /** Undefined until discovery has succeeded. */
  keys: { metadata?: { token_endpoint?: string } };
}

/**
 * Lists the servers from which a client can request a token, in order of preference: the providers
 * with `signIn`, the other providers, and the built-in issuer.
 */
export function listAuthorizationServers(
  publicUrl: string,
  issuers: DiscoveredIssuer[],
): AuthorizationServer[] {
  const providers = issuers
    .filter(isOAuthProvider)
    .map(({ config }) => config)
    .toSorted((a, b) => Number(!a.signIn) - Number(!b.signIn))
    .map((config) => ({ name: config.name, issuer: config.issuer, scopes: getReadScopes(config) }));
  // Without `scope`, a built-in client gets all its scopes, including those for restricted agents.
  return [...providers, { name: BUILT_IN_ISSUER_NAME, issuer: publicUrl, scopes: [] }];
}

/** False for a workload issuer, such as Kubernetes or a CI service, which has no token endpoint. */
function isOAuthProvider({ config, keys: { metadata } }: DiscoveredIssuer): boolean {
  return (
    config.type === 'oidc' &&
    secureUrlSchema.safeParse(config.issuer).success &&
    (!metadata || metadata.token_endpoint !== undefined)
  );
}

/** Only scopes from the identity file are known to exist: a provider may reject any other. */
function getReadScopes({ signIn, tokenScopes }: IssuerConfig): string[] {
  const scopes = signIn?.scopes ?? tokenScopes;
  const readScopes = new Set(scopes).difference(new Set([WRITE, ADMIN]));
  if (tokenScopes.includes(READ) && !scopes.some((scope) => scope.endsWith(READ)))
    readScopes.add(READ);
  return [...readScopes];
}

/** RFC 9728. MCP clients use only the first server, so `issuerName` selects one. */
export function buildResourceMetadata(
  resource: string,
  servers: AuthorizationServer[],
  issuerName?: string,
): ResourceMetadata {
  const server = issuerName === undefined ? servers[0] : findServer(servers, issuerName);
  if (!server) throw createUnknownIssuerError(servers);
  const listedServers = issuerName === undefined ? servers : [server];
  return {
    resource,
    resource_name: 'Rollcall',
    authorization_servers: listedServers.map(({ issuer }) => issuer),
    bearer_methods_supported: ['header'],
    scopes_supported: server.scopes.length > 0 ? server.scopes : undefined,
  };
}

/** The built-in issuer is last in `servers`, and takes precedence over a provider with its name. */
export function findServer(
  servers: AuthorizationServer[],
  issuerName: string,
): AuthorizationServer | undefined {
  return servers.findLast(({ name }) => name === issuerName);
}

export function createUnknownIssuerError(servers: AuthorizationServer[]): Problem {
  const names = servers.map(({ name }) => quote(name)).join(', ');
  return new Problem('invalid_request', `issuer: must be one of ${names}`, { field: 'issuer' });
}

/** RFC 8414. */
export function buildServerMetadata(publicUrl: string): ServerMetadata {
  return {
    issuer: publicUrl,
    // No supported grant uses it, but the MCP SDKs reject metadata without it.
    authorization_endpoint: `${publicUrl}/oauth2/authorize`,
    token_endpoint: `${publicUrl}/oauth2/token`,
    jwks_uri: publicUrl + JWKS_PATH,
    response_types_supported: [],
    grant_types_supported: ['client_credentials', 'refresh_token'],
    token_endpoint_auth_methods_supported: ['client_secret_basic', 'client_secret_post'],
    scopes_supported: [READ, WRITE, ADMIN],
  };
}
