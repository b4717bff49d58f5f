import { McpServer, type CallToolResult } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { VERSION } from '../../common/package.js';
import { cursorSchema } from '../../platform/http/schemas.js';
import type { Entry } from '../../registry/entry.js';
import type {
  AgentsPage,
  CapabilitiesPage,
  CapabilitiesQuery,
} from '../../search/capability/list.schemas.js';
import {
  findArgumentsSchema,
  markUntrusted,
  summariseAgents,
  summariseEndpoint,
  toParameters,
  UNTRUSTED_NOTICE,
  type FindParameters,
} from '../llm-format.js';

const annotations = { readOnlyHint: true, idempotentHint: true, openWorldHint: false };

/** The data source of the tools: the registry's memory for `/mcp`, or its API for `rollcall mcp`. */
export interface ToolBackend {
  findAgents(parameters: FindParameters): Promise<AgentsPage>;
  /** `card` is that of the first instance of `entry`. */
  getAgent(id: string, namespace?: string): Promise<{ entry: Entry; card: unknown }>;
  listCapabilities(query: CapabilitiesQuery): Promise<CapabilitiesPage>;
  /** Returns the message for the model, and logs an unexpected `error`. */
  reportError(error: unknown): string;
}

export function createMcpServer(backend: ToolBackend): McpServer {
  const server = new McpServer(
    { name: 'rollcall', title: 'Rollcall', version: VERSION },
    {
      capabilities: { tools: { listChanged: false } },
      instructions: `A registry of A2A agents. Find one, then call it yourself at its URL. ${UNTRUSTED_NOTICE}`,
    },
  );

  server.registerTool(
    'find_agents',
    {
      title: 'Find agents',
      description:
        'Finds A2A agents for a task, the best first, each with its URL, health and trust. Give a query, filters, or both. Only healthy agents are listed, unless you give a status.',
      inputSchema: findArgumentsSchema,
      annotations,
    },
    (input) =>
      runTool(backend, async () => summariseAgents(await backend.findAgents(toParameters(input)))),
  );

  server.registerTool(
    'get_agent_card',
    {
      title: "Get an agent's card",
      description:
        "Gets an agent's whole Agent Card (skills, interfaces and security schemes), with the URL and status of its best instance. Call that URL: the addresses in the card may be unreachable.",
      inputSchema: z.strictObject({
        id: z.string().describe('An id from find_agents.'),
        namespace: z.string().optional().describe('Its namespace, from find_agents.'),
      }),
      annotations,
    },
    // LLMs pass an empty string for an omitted optional argument.
    ({ id, namespace }) =>
      runTool(backend, async () => {
        const { entry, card } = await backend.getAgent(id, namespace || undefined);
        return { ...summariseEndpoint(entry), card };
      }),
  );

  server.registerTool(
    'list_capabilities',
    {
      title: 'List capabilities',
      description: 'Lists the capability names that agents have, and how many have each.',
      inputSchema: z.strictObject({
        limit: z.int().min(1).max(1000).default(100),
        cursor: cursorSchema,
      }),
      annotations,
    },
    ({ limit, cursor }) =>
      runTool(backend, () => backend.listCapabilities({ limit, cursor: cursor || undefined })),
  );
  return server;
}

/** An error is returned as a tool result, so that the model can read it and correct its call. */
async function runTool(
  backend: ToolBackend,
  readData: () => Promise<object>,
): Promise<CallToolResult> {
  try {
    const data = await readData();
    return {
      content: [{ type: 'text', text: markUntrusted(JSON.stringify(data)) }],
      structuredContent: { notice: UNTRUSTED_NOTICE, ...data },
    };
  } catch (error) {
    return { isError: true, content: [{ type: 'text', text: backend.reportError(error) }] };
  }
}
