import { Controller, HttpCode, Post, Req } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { WRITE } from '../../auth/scopes.js';
import { toOpenApiSchema } from '../../platform/http/openapi.js';
import { cardSchema } from '../../platform/http/schemas.js';
import { getBodyBytes } from '../../platform/http/validation.js';
import { previewSchema, type Preview } from './preview.schemas.js';
import { registrationSchema } from './registration.schemas.js';
import { RegistrationService } from './registration.service.js';

@Controller('agents/preview')
export class PreviewController {
  constructor(private readonly registrations: RegistrationService) {}

  @Post()
  @Requires(WRITE)
  @HttpCode(200)
  @ApiOperation({ summary: 'Check a registration without saving it' })
  @ApiConsumes('application/json', 'application/yaml')
  @ApiBody({ schema: toOpenApiSchema(z.union([registrationSchema, cardSchema])) })
  @ApiOkResponse({ standardSchema: previewSchema })
  preview(
    @CurrentCaller() caller: Caller,
    @Req() { body, headers }: FastifyRequest,
  ): Promise<Preview> {
    return this.registrations.preview(caller, getBodyBytes(body), headers['content-type']);
  }
}
