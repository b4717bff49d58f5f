import { Controller, Delete, Get, Inject, Post, Query, Req, Res } from '@nestjs/common';
import { ApiExcludeEndpoint, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { TOKEN_HINT, type GuardedRequest } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { MCP_ROUTE } from '../../auth/resource-indicator.js';
import { READ } from '../../auth/scopes.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { Settings } from '../../platform/config/settings.js';
import { CardStore } from '../../registry/card-store.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { AgentListService } from '../../search/capability/agent-list.service.js';
import { CapabilitiesService } from '../../search/capability/capabilities.service.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { UseJsonRpcErrors } from '../../platform/http/protocol-error.filter.js';
import { getBodyBytes, parseRpcBody } from '../../platform/http/validation.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { McpErrorFilter } from './mcp-error.filter.js';

/** Also limits the size of a batch, which counts as one request against the rate limit. */
const MAX_REQUEST_BYTES = 16 * 1024;

const querySchema = z.strictObject({
  issuer: z
    .string()
    .optional()
    .describe(
      'Where the client signs in: `built-in`, or a `name` from the identity file. It makes a token required.',
    ),
});

@Controller(MCP_ROUTE)
@UseJsonRpcErrors(McpErrorFilter)
export class McpController {
  constructor(
    private readonly settings: Settings,
    private readonly agents: AgentListService,
    private readonly registry: AgentRegistry,
    private readonly cards: CardStore,
    private readonly capabilities: CapabilitiesService,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  @Post()
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'Use Rollcall as an MCP server, over streamable HTTP' })
  @ApiOkResponse({ description: 'A JSON-RPC response, as JSON or as one server-sent event.' })
  async exchange(
    @Req() request: GuardedRequest,
    @Query({ schema: querySchema }) { issuer }: z.infer<typeof querySchema>,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const { agents, registry, cards, capabilities, logger } = this;
    const { publicUrl } = this.settings;
    const { authorization: _token, origin, ...headers } = request.headers;
    // MCP requires this check, to prevent DNS rebinding.
    if (origin !== undefined && origin !== new URL(publicUrl).origin)
      throw new Problem(
        'foreign_origin',
        `The origin ${quote(origin)} is not allowed to call /mcp.`,
      );

    // With anonymous reads, a client would otherwise never get the 401 that starts its sign-in.
    if (issuer !== undefined && !request.caller)
      throw new Problem('token_required', `The parameter "issuer" requires a token. ${TOKEN_HINT}`);

    const body = getBodyBytes(request.body);
    parseRpcBody(body, 'MCP', MAX_REQUEST_BYTES);

    // The SDK is loaded on first use, to keep it out of every server's boot time and memory.
    const { serveMcp } = await import('./mcp-server.js');
    const response = await serveMcp(
      new Request(publicUrl + MCP_ROUTE, {
        method: 'POST',
        headers: Object.entries(headers).map(([name, value]) => [name, String(value)]),
        body,
      }),
      { viewer: request.viewer, publicUrl, agents, registry, cards, capabilities, logger },
    );
    reply.status(response.status).headers(Object.fromEntries(response.headers));
    reply.send(Buffer.from(await response.arrayBuffer()));
  }

  /**
   * The server is stateless, so that any replica can handle a request. MCP signals this with 405.
   */
  @Get()
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @ApiExcludeEndpoint()
  openStream(@Res() reply: FastifyReply): void {
    reply.status(405).header('allow', 'POST').send();
  }

  @Delete()
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @ApiExcludeEndpoint()
  endSession(@Res() reply: FastifyReply): void {
    this.openStream(reply);
  }
}
