import { Controller, Get, Query, Req, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Viewer } from '../../domain/agents/access.js';
import { CurrentCaller, type GuardedRequest } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { DocumentsQuery, ReturnsWithEtag } from '../../platform/http/openapi.js';
import { sendWithEtag } from '../../platform/http/etag-body.js';
import { AgentListService } from './agent-list.service.js';
import { CapabilitiesService } from './capabilities.service.js';
import {
  agentsPageSchema,
  agentsQuerySchema,
  capabilitiesPageSchema,
  capabilitiesQuerySchema,
  type CapabilitiesQuery,
} from './list.schemas.js';

@Controller()
export class ListController {
  constructor(
    private readonly agents: AgentListService,
    private readonly capabilities: CapabilitiesService,
  ) {}

  /** Reached only on a cache miss: see `CachedLookupHook`. */
  @Get('agents')
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @ApiOperation({ summary: 'Find agents' })
  @DocumentsQuery(agentsQuerySchema)
  @ReturnsWithEtag(agentsPageSchema)
  async list(@Req() request: GuardedRequest, @Res() reply: FastifyReply): Promise<void> {
    sendWithEtag(
      request,
      reply,
      await this.agents.listAgents(request.viewer, request.url, request.query),
    );
  }

  @Get('capabilities')
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'List capabilities, with their counts and DNS names' })
  @ReturnsWithEtag(capabilitiesPageSchema)
  async listCapabilities(
    @CurrentCaller() viewer: Viewer,
    @Query({ schema: capabilitiesQuerySchema }) query: CapabilitiesQuery,
    @Req() request: FastifyRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    sendWithEtag(
      request,
      reply,
      await this.capabilities.listCapabilities(viewer, request.url, query),
    );
  }
}
