import { Controller, Delete, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { ADMIN } from '../../auth/scopes.js';
import {
  ownerRemovalQuerySchema,
  ownerRemovalSchema,
  type OwnerRemoval,
  type OwnerRemovalQuery,
} from './owner-removal.schemas.js';
import { OwnerRemovalService } from './owner-removal.service.js';

@Controller('agents')
export class OwnerRemovalController {
  constructor(private readonly service: OwnerRemovalService) {}

  @Delete()
  @Requires(ADMIN, { namespaces: 'many' })
  @ApiOperation({ summary: "Delete all of an owner's agents" })
  @ApiOkResponse({ standardSchema: ownerRemovalSchema })
  removeAgents(
    @CurrentCaller() caller: Caller,
    @Query({ schema: ownerRemovalQuerySchema }) query: OwnerRemovalQuery,
  ): Promise<OwnerRemoval> {
    return this.service.removeAgents(caller, query);
  }
}
