import { Controller, Get, HttpCode, Post, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { Viewer } from '../domain/agents/access.js';
import { CurrentCaller } from '../auth/caller.js';
import { AgentKey } from '../auth/namespaces/namespace-parameter.js';
import { Requires } from '../auth/permission.js';
import { READ, WRITE } from '../auth/scopes.js';
import {
  healthSchema,
  instanceQuerySchema,
  type AgentHealth,
  type InstanceQuery,
} from './health.schemas.js';
import { HealthService } from './health.service.js';

@Controller('agents/:id')
export class HealthController {
  constructor(private readonly health: HealthService) {}

  @Get('health')
  @Requires(READ)
  @ApiOperation({ summary: "Show an agent's recent probes and uptime" })
  @ApiOkResponse({ standardSchema: healthSchema })
  read(
    @CurrentCaller() viewer: Viewer,
    @AgentKey() id: string,
    @Query({ schema: instanceQuerySchema }) { instance }: InstanceQuery,
  ): Promise<AgentHealth> {
    return this.health.readHealth(viewer, id, instance);
  }

  @Post('probe')
  @Requires(WRITE)
  @HttpCode(200)
  @ApiOperation({ summary: 'Probe an agent now, and update its status' })
  @ApiOkResponse({ standardSchema: healthSchema })
  probe(
    @CurrentCaller() viewer: Viewer,
    @AgentKey() id: string,
    @Query({ schema: instanceQuerySchema }) { instance }: InstanceQuery,
  ): Promise<AgentHealth> {
    return this.health.probeNow(viewer, id, instance);
  }
}
