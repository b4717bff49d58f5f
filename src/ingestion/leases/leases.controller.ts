import { Body, Controller, Delete, HttpCode, Param, Put } from '@nestjs/common';
import { ApiBody, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { WRITE } from '../../auth/scopes.js';
import { toOpenApiSchema } from '../../platform/http/openapi.js';
import { renewalBodySchema, type RenewalBody } from './leases.schemas.js';
import { LeasesService } from './leases.service.js';
import { renewedSchema, type Renewed } from '../registration/registration.schemas.js';

@Controller('leases')
export class LeasesController {
  constructor(private readonly leases: LeasesService) {}

  @Put(':id')
  @Requires(WRITE, { unmetered: true })
  @ApiOperation({ summary: 'Renew a lease, and optionally report health. On 404, register again.' })
  @ApiBody({ required: false, schema: toOpenApiSchema(renewalBodySchema) })
  @ApiOkResponse({ standardSchema: renewedSchema })
  renew(
    @CurrentCaller() caller: Caller,
    @Param('id') id: string,
    @Body({ schema: renewalBodySchema }) body: RenewalBody,
  ): Promise<Renewed> {
    return this.leases.renew(caller, id, body);
  }

  @Delete(':id')
  @Requires(WRITE, { unmetered: true })
  @HttpCode(204)
  @ApiOperation({ summary: 'Release a lease' })
  @ApiNoContentResponse()
  release(@CurrentCaller() caller: Caller, @Param('id') id: string): Promise<void> {
    return this.leases.release(caller, id);
  }
}
