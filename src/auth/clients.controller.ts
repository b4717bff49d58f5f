import { Body, Controller, Header, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { nameSchema } from '../platform/http/schemas.js';
import { CurrentCaller, type Caller } from './caller.js';
import {
  clientPatchSchema,
  clientSchema,
  clientWithSecretSchema,
  newClientSchema,
  rotationSchema,
  type ClientWithSecret,
  type Rotation,
} from './clients.schemas.js';
import { ClientsService } from './clients.service.js';
import { Requires } from './permission.js';
import { createResourceController } from './resource.controller.js';
import { ADMIN } from './scopes.js';

@Controller('clients')
export class ClientsController extends createResourceController(ClientsService, {
  listKey: 'clients',
  idParameter: 'id',
  schemas: {
    input: newClientSchema,
    changes: clientPatchSchema,
    view: clientSchema,
    viewWithSecret: clientWithSecretSchema,
  },
  summaries: {
    list: 'List the OAuth clients',
    create: 'Create a client',
    update: "Change a client's owner, scopes or namespaces",
    remove: 'Delete a client and revoke its tokens',
  },
}) {
  @Post(':id/rotate')
  @Requires(ADMIN)
  @HttpCode(200)
  @Header('cache-control', 'no-store')
  @ApiOperation({ summary: 'Rotate the secret of a client' })
  @ApiOkResponse({ standardSchema: clientWithSecretSchema })
  rotate(
    @CurrentCaller() caller: Caller,
    @Param('id', { schema: nameSchema }) id: string,
    @Body({ schema: rotationSchema }) rotation: Rotation,
  ): Promise<ClientWithSecret> {
    return this.service.rotate(caller, id, rotation);
  }
}
