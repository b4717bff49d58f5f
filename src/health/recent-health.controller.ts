import { Controller, Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { Viewer } from '../domain/agents/access.js';
import { CurrentCaller } from '../auth/caller.js';
import { resolveAgentKey } from '../auth/namespaces/namespace-parameter.js';
import { Requires } from '../auth/permission.js';
import { READ } from '../auth/scopes.js';
import {
  recentHealthQuerySchema,
  recentHealthSchema,
  type RecentHealth,
  type RecentHealthQuery,
} from './health.schemas.js';
import { HealthService } from './health.service.js';

@Controller('probes')
export class RecentHealthController {
  constructor(private readonly health: HealthService) {}

  @Get()
  @Requires(READ)
  @ApiOperation({ summary: 'Show the recent probes of several agents' })
  @ApiOkResponse({ standardSchema: recentHealthSchema })
  read(
    @CurrentCaller() viewer: Viewer,
    @Query({ schema: recentHealthQuerySchema }) { agent }: RecentHealthQuery,
  ): Promise<RecentHealth> {
    return this.health.readRecentHealth(
      viewer,
      agent.map((id) => resolveAgentKey(viewer, id)),
    );
  }
}
