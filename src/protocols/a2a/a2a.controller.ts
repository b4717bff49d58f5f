import { Controller, Get, HttpCode, Inject, Post, Req, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { GuardedRequest } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentListService } from '../../search/capability/agent-list.service.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { ReturnsWithEtag } from '../../platform/http/openapi.js';
import { UseJsonRpcErrors } from '../../platform/http/protocol-error.filter.js';
import { cardSchema } from '../../platform/http/schemas.js';
import { sendWithEtag, withEtag } from '../../platform/http/etag-body.js';
import { getBodyBytes, parseRpcBody, validate } from '../../platform/http/validation.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { LEGACY_VERSION, buildOwnCard, buildOwnCardForAnyVersion } from './own-card.js';

const MAX_REQUEST_BYTES = 64 * 1024;

const querySchema = z.strictObject({ 'A2A-Version': z.string().optional() });

@Controller()
export class A2aController {
  constructor(
    private readonly settings: Settings,
    private readonly agents: AgentListService,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  /** Unauthenticated, because the card tells a client how to get a token. */
  @Get('.well-known/agent-card.json')
  @Requires('anyone')
  @ReadsOwnQuery()
  @ApiOperation({ summary: "Get Rollcall's own Agent Card" })
  @ReturnsWithEtag(cardSchema)
  card(@Req() request: FastifyRequest, @Res() reply: FastifyReply): void {
    const buildCard =
      getRequestedVersion(request) === LEGACY_VERSION ? buildOwnCardForAnyVersion : buildOwnCard;
    reply.header('vary', 'A2A-Version');
    sendWithEtag(request, reply, withEtag(JSON.stringify(buildCard(this.settings))));
  }

  @Post('a2a')
  @HttpCode(200)
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @UseJsonRpcErrors()
  @ApiOperation({ summary: 'Ask Rollcall for agents in A2A 1.0 or 0.3, over JSON-RPC' })
  @ApiOkResponse({ description: 'A JSON-RPC response.' })
  async call(@Req() request: GuardedRequest): Promise<object> {
    const value = parseRpcBody(getBodyBytes(request.body), 'A2A', MAX_REQUEST_BYTES);
    // The SDK is loaded on first use, to keep it out of every server's boot time and memory.
    const { serveA2a } = await import('./a2a-server.js');
    return serveA2a(value, getRequestedVersion(request), {
      card: buildOwnCard(this.settings),
      findAgents: (parameters) => this.agents.getPage(request.viewer, parameters),
      logger: this.logger,
    });
  }
}

/** A2A allows the version in a header or a query parameter, and ignores the patch number. */
function getRequestedVersion({ headers, query }: FastifyRequest): string {
  const parameter = validate(querySchema, query)['A2A-Version'];
  const version = String(headers['a2a-version'] || parameter || LEGACY_VERSION);
  return version.split('.', 2).join('.');
}
