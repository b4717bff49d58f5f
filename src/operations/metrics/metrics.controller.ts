import { Controller, Get, Res, UseGuards } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Requires } from '../../auth/permission.js';
import { Metrics } from './metrics.js';
import { ScraperGuard } from './scraper.guard.js';

@Controller()
export class MetricsController {
  constructor(private readonly metrics: Metrics) {}

  @Get('metrics')
  @Requires('anyone')
  @UseGuards(ScraperGuard)
  @ApiOperation({
    summary: "Show this replica's metrics to Prometheus",
    description: 'Outside ROLLCALL_METRICS_ALLOW, this needs the scope `metrics` or `admin`.',
  })
  @ApiOkResponse({ content: { 'text/plain': { schema: { type: 'string' } } } })
  async scrape(@Res() reply: FastifyReply): Promise<void> {
    const { registry } = this.metrics;
    const text = await registry.metrics();
    reply.type(registry.contentType).send(text);
  }
}
