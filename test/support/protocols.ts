import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Api, assertSuccess, type ApiResponse } from './api.js';

/** Adds `?namespace=` to every request of `api`. */
export class NamespacedApi extends Api {
  constructor(
    api: Api,
    readonly namespace: string,
  ) {
    super(api.url, api.token);
  }

  override request(...[method, path, ...rest]: Parameters<Api['request']>): Promise<ApiResponse> {
    const separator = path.includes('?') ? '&' : '?';
    return super.request(method, path + separator + getNamespaceQuery(this), ...rest);
  }
}

export function getNamespaceQuery(api: Api): string {
  return api instanceof NamespacedApi ? `namespace=${api.namespace}` : '';
}

// Each `listIdsVia…` function returns the ids of the agents that `api` can read through one
// protocol, and throws on an error response. `text` is a query that all expected agents match.

export function listIdsViaSearch(api: Api, text: string): Promise<string[]> {
  return api.listAgentIds(`limit=500&q=${encodeURIComponent(text)}`);
}

export async function listIdsViaArdSearch(api: Api, text: string): Promise<string[]> {
  const body = { query: { text }, federation: 'none', pageSize: 100 };
  return parseAgentIds(assertSuccess(await api.post('/ard/search', body)).results);
}

export async function listIdsViaArdList(api: Api): Promise<string[]> {
  return parseAgentIds(assertSuccess(await api.get('/ard/agents?pageSize=100')).items);
}

export async function listIdsViaArdExplore(api: Api): Promise<string[]> {
  const body = { resultType: { facets: [{ field: 'identifier', limit: 1000 }] } };
  const { buckets } = assertSuccess(await api.post('/ard/explore', body)).facets.identifier;
  return parseAgentIds(buckets.map(({ value }: { value: string }) => ({ identifier: value })));
}

/** Returns only public agents, for any caller. */
export async function listIdsViaManifest(api: Api, file = 'ard.json'): Promise<string[]> {
  const { entries } = assertSuccess(await api.get(`/.well-known/${file}`));
  return parseAgentIds(entries.filter(({ type }: { type: string }) => type.includes('agent-card')));
}

export async function listIdsViaMcp(api: Api, query?: string): Promise<string[]> {
  const client = await connectMcpClient(api);
  try {
    const result = await client.callTool({ name: 'find_agents', arguments: { query, limit: 50 } });
    return getResultIds(result.structuredContent as FindAgentsResult);
  } finally {
    await client.close();
  }
}

export async function listIdsViaA2a(api: Api, query?: string): Promise<string[]> {
  const { result } = assertSuccess(await sendA2aMessage(api, [{ data: { query, limit: 50 } }]));
  return getResultIds(result.message.parts[1].data);
}

export async function connectMcpClient(
  api: Api,
  options?: ConstructorParameters<typeof Client>[1],
): Promise<Client> {
  const { url, token } = api;
  const endpoint = Object.assign(new URL('/mcp', url), { search: getNamespaceQuery(api) });
  const client = new Client({ name: 'test', version: '1.0.0' }, options);
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  await client.connect(new StreamableHTTPClientTransport(endpoint, { requestInit: { headers } }));
  return client;
}

export function sendA2aMessage(api: Api, parts: object[]): Promise<ApiResponse> {
  const params = { message: { messageId: 'm', role: 'ROLE_USER', parts } };
  const request = { jsonrpc: '2.0', id: 1, method: 'SendMessage', params };
  return api.post('/a2a', request, { 'a2a-version': '1.0' });
}

export function parseAgentIds(entries: { identifier: string }[]): string[] {
  return entries.map(({ identifier }) => identifier.replace(/.*[:/]/, ''));
}

interface FindAgentsResult {
  agents: { id: string }[];
}

function getResultIds({ agents }: FindAgentsResult): string[] {
  return agents.map(({ id }) => id);
}
