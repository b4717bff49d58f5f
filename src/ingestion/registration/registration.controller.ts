import { Controller, Get, HttpCode, Post, Req, Res } from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiCreatedResponse,
  ApiOkResponse,
  ApiOperation,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { AgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { Requires } from '../../auth/permission.js';
import { WRITE } from '../../auth/scopes.js';
import { toOpenApiSchema } from '../../platform/http/openapi.js';
import { getBodyBytes } from '../../platform/http/validation.js';
import { CardRefresher } from '../refresh/card-refresher.js';
import { RejectionsRepository } from './rejections.repository.js';
import {
  refreshedSchema,
  refusalsSchema,
  registeredSchema,
  registrationSchema,
  type Refreshed,
  type Refusal,
  type Registered,
} from './registration.schemas.js';
import { RegistrationService } from './registration.service.js';
import { buildAgentPath, toAgentKey } from '../../domain/agents/namespace.js';

const bareCardSchema = z
  .looseObject({ name: z.string() })
  .describe('A bare card, registered with the default options.');

@Controller()
export class RegistrationController {
  constructor(
    private readonly registrations: RegistrationService,
    private readonly refresher: CardRefresher,
    private readonly rejections: RejectionsRepository,
  ) {}

  @Post('agents')
  @Requires(WRITE)
  @ApiOperation({ summary: 'Register an instance of an agent' })
  @ApiConsumes('application/json', 'application/yaml')
  @ApiBody({ schema: toOpenApiSchema(z.union([registrationSchema, bareCardSchema])) })
  @ApiCreatedResponse({ standardSchema: registeredSchema, description: 'The agent is new.' })
  @ApiOkResponse({ standardSchema: registeredSchema, description: 'The agent was known.' })
  async register(
    @CurrentCaller() caller: Caller,
    @Req() { body, headers }: FastifyRequest,
    @Res({ passthrough: true }) response: FastifyReply,
  ): Promise<Registered> {
    const result = await this.registrations.register(
      caller,
      getBodyBytes(body),
      headers['content-type'],
    );
    if (result.outcome === 'created')
      response.header(
        'location',
        buildAgentPath(toAgentKey(result.agent.namespace, result.agent.id)),
      );
    else response.status(200);
    return result;
  }

  @Post('agents/:id/refresh')
  @Requires(WRITE)
  @HttpCode(200)
  @ApiOperation({ summary: 'Fetch a card that was registered by URL again, now' })
  @ApiOkResponse({ standardSchema: refreshedSchema })
  refresh(@CurrentCaller() caller: Caller, @AgentKey() id: string): Promise<Refreshed> {
    return this.refresher.refreshNow(caller, id);
  }

  @Get('refusals')
  @Requires(WRITE, { namespaces: 'many' })
  @ApiOperation({ summary: "List the last refused registration of each of the caller's agents" })
  @ApiOkResponse({ standardSchema: refusalsSchema })
  async listRefusals(
    @CurrentCaller() { isAdmin, owner, selectedNamespaces }: Caller,
  ): Promise<{ refusals: Refusal[] }> {
    return { refusals: await this.rejections.list(selectedNamespaces, isAdmin ? {} : { owner }) };
  }
}
