import {
  All,
  Body,
  Controller,
  Get,
  HttpCode,
  NotFoundException,
  Post,
  Query,
  Req,
  Res,
  UseFilters,
} from '@nestjs/common';
import {
  ApiExcludeEndpoint,
  ApiOkResponse,
  ApiOperation,
  ApiProduces,
  ApiResponse,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { getSelectedNamespace, type Viewer } from '../../domain/agents/access.js';
import { CATALOG_TYPE } from '../../domain/ard/vocabulary.js';
import { CurrentCaller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { ReturnsWithEtag } from '../../platform/http/openapi.js';
import type { ProblemDocument } from '../../platform/http/problem.filter.js';
import { ProtocolErrorFilter } from '../../platform/http/protocol-error.filter.js';
import { sendWithEtag } from '../../platform/http/etag-body.js';
import { ArdSearchService } from './ard-search.service.js';
import {
  ardErrorSchema,
  exploreRequestSchema,
  exploreResponseSchema,
  listQuerySchema,
  listResponseSchema,
  manifestSchema,
  searchRequestSchema,
  searchResponseSchema,
  type ExploreRequest,
  type ExploreResponse,
  type ListQuery,
  type ListResponse,
  type SearchRequest,
  type SearchResponse,
} from './ard.schemas.js';
import { BrowseService } from './browse.service.js';
import { ManifestService } from './manifest.service.js';

const JSON_TYPE = 'application/json';
const CODE_BY_STATUS: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RATE_LIMIT_EXCEEDED',
  500: 'INTERNAL_ERROR',
  503: 'UNAVAILABLE',
};

class ArdErrorFilter extends ProtocolErrorFilter {
  protected buildBody({ status, detail }: ProblemDocument): z.infer<typeof ardErrorSchema> {
    return { errorCode: CODE_BY_STATUS[status] ?? 'INVALID_ARGUMENT', message: detail };
  }
}

/** Agentic Resource Discovery, 1.0. */
@Controller()
@UseFilters(ArdErrorFilter)
@ApiResponse({ status: 'default', standardSchema: ardErrorSchema, description: 'An ARD error.' })
export class ArdController {
  constructor(
    private readonly searches: ArdSearchService,
    private readonly browse: BrowseService,
    private readonly manifests: ManifestService,
  ) {}

  @Post('ard/search')
  @HttpCode(200)
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'Search this registry and its peers, in ARD' })
  @ApiOkResponse({ standardSchema: searchResponseSchema })
  async search(
    @CurrentCaller() viewer: Viewer,
    @Body({ schema: searchRequestSchema }) request: SearchRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SearchResponse> {
    const { response, notices } = await this.searches.search(viewer, request);
    if (notices.length > 0) reply.header('rollcall-notice', notices.join(' '));
    return response;
  }

  @Post('ard/explore')
  @HttpCode(200)
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'Count agents by field, in ARD' })
  @ApiOkResponse({ standardSchema: exploreResponseSchema })
  explore(
    @CurrentCaller() viewer: Viewer,
    @Body({ schema: exploreRequestSchema }) request: ExploreRequest,
  ): Promise<ExploreResponse> {
    return this.browse.explore(viewer, request);
  }

  @Get('ard/agents')
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'List agents, in ARD' })
  @ApiOkResponse({ standardSchema: listResponseSchema })
  list(
    @CurrentCaller() viewer: Viewer,
    @Query({ schema: listQuerySchema }) query: ListQuery,
  ): Promise<ListResponse> {
    return this.browse.list(viewer, query);
  }

  /** Without this route, the 404 would be a problem document instead of an ARD error. */
  @All(['ard', 'ard/*'])
  @Requires('anyone')
  @ReadsOwnQuery()
  @ApiExcludeEndpoint()
  unknown(): never {
    throw new NotFoundException();
  }

  /** Like other reads, it requires a token unless the operator allows anonymous reads. */
  @Get(['.well-known/ard.json', '.well-known/ai-catalog.json'])
  @Requires(READ)
  @ApiOperation({ summary: 'Get the manifest of public agents' })
  @ApiProduces(CATALOG_TYPE, JSON_TYPE)
  @ReturnsWithEtag(manifestSchema)
  async manifest(
    @CurrentCaller() viewer: Viewer,
    @Req() request: FastifyRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const body = await this.manifests.getManifest(getSelectedNamespace(viewer));
    sendWithEtag(request, reply.header('vary', 'accept'), body, selectManifestType(request));
  }
}

/** ARD recommends the catalog type. A client that asks for plain JSON instead gets that. */
function selectManifestType({ headers: { accept = '' } }: FastifyRequest): string {
  return accept.includes(JSON_TYPE) && !accept.includes(CATALOG_TYPE) ? JSON_TYPE : CATALOG_TYPE;
}
