export const MCP_ROUTE = '/mcp';

/** The paths, relative to the public URL, that a client may give as the registry's `resource`. */
const REGISTRY_PATHS = ['', MCP_ROUTE, '/a2a', '/ard'];
/** The query parameters that those routes accept. A client may copy them into `resource`. */
const REGISTRY_PARAMETERS = new Set(['namespace', 'issuer']);

/**
 * True if the RFC 8707 `resource` identifies this registry. Other paths and query parameters do not,
 * because a gateway may serve agents at the same origin.
 */
export function isRegistryResource(resource: string, publicUrl: string): boolean {
  return (
    REGISTRY_PATHS.some((path) => normaliseUrl(publicUrl + path) === normaliseUrl(resource)) &&
    new Set(new URL(resource).searchParams.keys()).isSubsetOf(REGISTRY_PARAMETERS)
  );
}

/** The audiences that a provider derives from the `resource` of the published metadata. */
export function listMcpAudiences(publicUrl: string): string[] {
  return [publicUrl + MCP_ROUTE, publicUrl, `${publicUrl}/`];
}

function normaliseUrl(text: string): string {
  const { origin, pathname } = new URL(text);
  return origin + pathname.replace(/\/$/, '');
}
