import { Controller, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { Requires } from '../../auth/permission.js';
import { createResourceController } from '../../auth/resource.controller.js';
import { ADMIN } from '../../auth/scopes.js';
import { nameSchema } from '../../platform/http/schemas.js';
import {
  newSourceSchema,
  sourcePatchSchema,
  sourceSchema,
  type SourceView,
} from './sources.schemas.js';
import { SourcesService } from './sources.service.js';

@Controller('sources')
export class SourcesController extends createResourceController(SourcesService, {
  listKey: 'sources',
  schemas: { input: newSourceSchema, changes: sourcePatchSchema, view: sourceSchema },
  summaries: {
    list: 'List the sources, with how their last sync went',
    create: 'Add a source, whose agents are then imported on a schedule',
    update: 'Change a source',
    remove: 'Delete a source, and the agents imported from it',
  },
}) {
  @Post(':name/sync')
  @Requires(ADMIN)
  @HttpCode(200)
  @ApiOperation({ summary: 'Sync a source now' })
  @ApiOkResponse({ standardSchema: sourceSchema })
  sync(@Param('name', { schema: nameSchema }) name: string): Promise<SourceView> {
    return this.service.syncNow(name);
  }
}
