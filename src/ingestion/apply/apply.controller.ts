import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Patch,
  Post,
  Query,
  Req,
} from '@nestjs/common';
import { ApiBody, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { WRITE } from '../../auth/scopes.js';
import { toOpenApiSchema } from '../../platform/http/openapi.js';
import { cardSchema, idSchema, nameSchema } from '../../platform/http/schemas.js';
import { getBodyBytes } from '../../platform/http/validation.js';
import {
  agentItemSchema,
  appliedAgentSchema,
  applyQuerySchema,
  prunedSchema,
  resolvedItemSchema,
  setListSchema,
  setPatchSchema,
  setSchema,
  type AppliedAgent,
  type ApplyQuery,
  type Pruned,
  type ResolvedItem,
  type SetList,
  type SetPatch,
  type SetView,
} from './apply.schemas.js';
import { ApplyService } from './apply.service.js';
import { SetsService } from './sets.service.js';

const SetName = (): ParameterDecorator => Param('name', { schema: nameSchema });
const ItemBody = (): MethodDecorator =>
  ApiBody({ schema: toOpenApiSchema(agentItemSchema.or(cardSchema)) });

/** The routes that `rollcall apply` uses. */
@Controller('apply')
export class ApplyController {
  constructor(
    private readonly agents: ApplyService,
    private readonly sets: SetsService,
  ) {}

  @Post('resolve')
  @Requires(WRITE)
  @HttpCode(200)
  @ApiOperation({
    summary: "Fetch an item's card, and return the agent and endpoint that it is for",
  })
  @ItemBody()
  @ApiOkResponse({ standardSchema: resolvedItemSchema })
  resolveItem(
    @CurrentCaller() caller: Caller,
    @Req() { body, headers }: FastifyRequest,
  ): Promise<ResolvedItem> {
    return this.agents.resolve({
      caller,
      body: getBodyBytes(body),
      mediaType: headers['content-type'],
    });
  }

  @Post('agents')
  @Requires(WRITE)
  @HttpCode(200)
  @ApiOperation({ summary: 'Register a permanent instance, and reset every omitted option' })
  @ItemBody()
  @ApiOkResponse({ standardSchema: appliedAgentSchema })
  applyAgent(
    @CurrentCaller() caller: Caller,
    @Req() { body, headers }: FastifyRequest,
    @Query({ schema: applyQuerySchema }) query: ApplyQuery,
  ): Promise<AppliedAgent> {
    const request = { caller, body: getBodyBytes(body), mediaType: headers['content-type'] };
    return this.agents.apply(request, query);
  }

  @Get('sets')
  @Requires(WRITE)
  @ApiOperation({ summary: "List the sets of the caller's owner in a namespace" })
  @ApiOkResponse({ standardSchema: setListSchema })
  listSets(@CurrentCaller() caller: Caller): Promise<SetList> {
    return this.sets.list(caller);
  }

  @Get('sets/:name')
  @Requires(WRITE)
  @ApiOperation({ summary: "List a set's members" })
  @ApiOkResponse({ standardSchema: setSchema })
  getSet(@CurrentCaller() caller: Caller, @SetName() name: string): Promise<SetView> {
    return this.sets.get(caller, name);
  }

  @Patch('sets/:name')
  @Requires(WRITE)
  @HttpCode(204)
  @ApiOperation({ summary: 'Add members to a set or remove them, without changing the items' })
  @ApiNoContentResponse()
  updateSet(
    @CurrentCaller() caller: Caller,
    @SetName() name: string,
    @Body({ schema: setPatchSchema }) patch: SetPatch,
  ): Promise<void> {
    return this.sets.update(caller, name, patch);
  }

  @Delete('sets/:name/leases/:leaseId')
  @Requires(WRITE)
  @ApiOperation({ summary: "End a member's lease, and delete its agent if that was the last one" })
  @ApiOkResponse({ standardSchema: prunedSchema })
  async pruneLease(
    @CurrentCaller() caller: Caller,
    @SetName() name: string,
    @Param('leaseId', { schema: idSchema }) leaseId: string,
  ): Promise<Pruned> {
    return { warnings: await this.sets.pruneLease(caller, name, leaseId) };
  }
}
