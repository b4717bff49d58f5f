import { Controller, Get, Query, Req, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { GuardedRequest } from '../../auth/caller.js';
import { AgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { ReturnsWithEtag } from '../../platform/http/openapi.js';
import { cardSchema } from '../../platform/http/schemas.js';
import { sendWithEtag, withEtag } from '../../platform/http/etag-body.js';
import {
  cardQuerySchema,
  detailSchema,
  revisionsSchema,
  type CardQuery,
  type Revisions,
} from './detail.schemas.js';
import { DetailService } from './detail.service.js';

@Controller('agents/:id')
export class DetailController {
  constructor(private readonly details: DetailService) {}

  @Get()
  @Requires(READ)
  @ApiOperation({ summary: 'Show an agent, with its health and findings' })
  @ReturnsWithEtag(detailSchema)
  async detail(
    @AgentKey() id: string,
    @Req() request: GuardedRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    sendWithEtag(
      request,
      reply,
      withEtag(JSON.stringify(await this.details.getDetail(request, id))),
    );
  }

  @Get('card')
  @Requires(READ)
  @ApiOperation({ summary: "Get an agent's card, unchanged" })
  @ReturnsWithEtag(cardSchema)
  async card(
    @AgentKey() id: string,
    @Query({ schema: cardQuerySchema }) { digest }: CardQuery,
    @Req() request: GuardedRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    sendWithEtag(request, reply, await this.details.getCard(request, id, digest));
  }

  @Get('revisions')
  @Requires(READ)
  @ApiOperation({ summary: "List an agent's cards, with what changed in each" })
  @ApiOkResponse({ standardSchema: revisionsSchema })
  revisions(@Req() request: GuardedRequest, @AgentKey() id: string): Promise<Revisions> {
    return this.details.listRevisions(request, id);
  }
}
