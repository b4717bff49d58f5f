import { createMcpHandler } from '@modelcontextprotocol/server';
import { resolveAgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { requireVisible, type Viewer } from '../../domain/agents/access.js';
import { parseJson } from '../../domain/cards/document.js';
import { Problem } from '../../common/problem.js';
import type { CardStore } from '../../registry/card-store.js';
import type { AgentRegistry } from '../../registry/agent-registry.js';
import { toEntry } from '../../registry/entry.js';
import { matchAllInstances } from '../../registry/match.js';
import type { AgentListService } from '../../search/capability/agent-list.service.js';
import type { CapabilitiesService } from '../../search/capability/capabilities.service.js';
import type { Logger } from '../../platform/telemetry/logger.js';
import { createMcpServer, type ToolBackend } from './mcp-tools.js';

export interface ToolContext {
  viewer: Viewer;
  publicUrl: string;
  agents: AgentListService;
  registry: AgentRegistry;
  cards: CardStore;
  capabilities: CapabilitiesService;
  logger: Logger;
}

/** Handles one request, with a server instance that is scoped to `context.viewer`. */
export function serveMcp(request: Request, context: ToolContext): Promise<Response> {
  const backend = createRegistryBackend(context);
  return createMcpHandler(() => createMcpServer(backend), { maxSubscriptions: 0 }).fetch(request);
}

function createRegistryBackend(context: ToolContext): ToolBackend {
  const { viewer, publicUrl, agents, registry, cards, capabilities, logger } = context;
  let previousSearch: Promise<unknown> = Promise.resolve();
  return {
    // A request has one slot in the search quota, so the searches of a batch run sequentially.
    findAgents(parameters) {
      const page = previousSearch.then(() => agents.getPage(viewer, parameters));
      previousSearch = Promise.allSettled([page]);
      return page;
    },
    async getAgent(id, namespace) {
      // `namespace` only locates the agent: `viewer` still decides whether it is visible.
      const locator = namespace ? { ...viewer, selectedNamespaces: [namespace] } : viewer;
      const view = requireVisible(viewer, id, registry.get(resolveAgentKey(locator, id)));
      const entry = toEntry(matchAllInstances(view), publicUrl, view.instances.slice(0, 1));
      return { entry, card: parseJson(await cards.readText(view.card)) };
    },
    listCapabilities: (query) => capabilities.getPage(viewer, query),
    reportError(error) {
      if (error instanceof Problem) return error.message;
      logger.error({ err: error }, 'An MCP tool failed');
      return "Internal error. The cause is in the server's log.";
    },
  };
}
