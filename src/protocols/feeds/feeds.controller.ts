import { Controller, Get, Req, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { GuardedRequest } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { sendWithEtag } from '../../platform/http/etag-body.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { DocumentsQuery, ReturnsWithEtag } from '../../platform/http/openapi.js';
import { validate } from '../../platform/http/validation.js';
import { filterSchema, toFilter } from '../../search/capability/filter.schema.js';
import type { FeedRenderer } from './feed.js';
import { FeedsService } from './feeds.service.js';
import { prometheusFeedSchema, renderPrometheusFeed } from './prometheus.js';
import { renderTraefikFeed, traefikFeedSchema } from './traefik.js';

@Controller('feeds')
export class FeedsController {
  constructor(private readonly feeds: FeedsService) {}

  @Get('prometheus')
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @ApiOperation({ summary: "List instances for Prometheus's HTTP service discovery" })
  @DocumentsQuery(filterSchema)
  @ReturnsWithEtag(prometheusFeedSchema)
  getPrometheusFeed(@Req() request: GuardedRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.sendFeed(request, reply, renderPrometheusFeed);
  }

  @Get('traefik')
  @Requires(READ, { namespaces: 'many' })
  @ReadsOwnQuery()
  @ApiOperation({ summary: "List routes to healthy instances for Traefik's HTTP provider" })
  @DocumentsQuery(filterSchema)
  @ReturnsWithEtag(traefikFeedSchema)
  getTraefikFeed(@Req() request: GuardedRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.sendFeed(request, reply, renderTraefikFeed);
  }

  private async sendFeed(
    request: GuardedRequest,
    reply: FastifyReply,
    render: FeedRenderer,
  ): Promise<void> {
    const { viewer, url, query } = request;
    const filter = toFilter(validate(filterSchema, query));
    sendWithEtag(request, reply, await this.feeds.getFeed({ viewer, url, filter, render }));
    // Fastify would end a stream that is still being sent when the handler resolves.
    await reply;
  }
}
