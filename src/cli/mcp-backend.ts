import { RollcallError, type Rollcall } from 'a2a-rollcall/client';
import { getErrorMessage } from '../common/problem.js';
import { createAgentNotFoundError } from '../domain/agents/access.js';
import { ALL_NAMESPACES, DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';
import type { ToolBackend } from '../protocols/mcp/mcp-tools.js';
import type { Entry } from '../registry/entry.js';
import { describeClientError } from './exit.js';
import { route } from './registry.js';

/** Reads through the HTTP API. `client` renews its token, and fails over between replicas. */
export function createApiBackend(client: Rollcall): ToolBackend {
  return {
    findAgents: (query) => client.request('GET', '/agents', { query }),
    async getAgent(id, namespace) {
      const entry = await fetchEntry(client, id, namespace);
      return { entry, card: await client.card(entry) };
    },
    listCapabilities: (query) => client.request('GET', '/capabilities', { query }),
    reportError: (error) =>
      error instanceof RollcallError ? describeClientError(error) : getErrorMessage(error),
  };
}

/** As on `/mcp`, `namespace` cannot reach outside the namespace that `client` selects. */
async function fetchEntry(client: Rollcall, id: string, namespace?: string): Promise<Entry> {
  const query =
    client.namespace === ALL_NAMESPACES
      ? { namespace: namespace ?? (await fetchOwnNamespace(client)) }
      : undefined;
  const entry = await client.request<Entry>('GET', route`/agents/${id}`, { query });
  if (namespace && namespace !== entry.namespace) throw createAgentNotFoundError(id);
  // For its owner, the detail of an offline agent lists the instances that a rule excludes.
  return entry.status === 'offline' ? { ...entry, instances: [] } : entry;
}

async function fetchOwnNamespace(client: Rollcall): Promise<string> {
  try {
    return (await client.request<{ namespace: string }>('GET', '/auth/me')).namespace;
  } catch (error) {
    if (error instanceof RollcallError && error.code === 'token_required') return DEFAULT_NAMESPACE;
    throw error;
  }
}
