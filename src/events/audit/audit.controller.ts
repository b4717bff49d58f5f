import { Controller, Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import {
  auditPageSchema,
  auditQuerySchema,
  type AuditPage,
  type AuditQuery,
} from './audit.schemas.js';
import { AuditService } from './audit.service.js';

@Controller('audit')
export class AuditController {
  constructor(private readonly audit: AuditService) {}

  @Get()
  @Requires('authenticated')
  @ApiOperation({
    summary: 'List who changed what, and when',
    description:
      'An admin reads all changes. Any other caller needs `agents:write` or `agents:read`, and reads the changes to its own agents.',
  })
  @ApiOkResponse({ standardSchema: auditPageSchema })
  list(
    @CurrentCaller() caller: Caller,
    @Query({ schema: auditQuerySchema }) query: AuditQuery,
  ): Promise<AuditPage> {
    return this.audit.listEvents(caller, query);
  }
}
