import { Controller, Get, HttpStatus, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiServiceUnavailableResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Requires } from '../../auth/permission.js';
import { ADMIN } from '../../auth/scopes.js';
import { VERSION } from '../../common/package.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { timestampSchema } from '../../registry/entry.js';
import { Prober } from '../../health/prober.js';
import { Readiness } from './readiness.js';

const aliveSchema = z.object({ status: z.literal('ok') });
const readySchema = z.object({ status: z.enum(['ok', 'stale', 'stopping']) });

const statusSchema = z.object({
  version: z.string(),
  replica: z.string(),
  seq: z.int().describe('The last change that this replica has applied.'),
  staleSeconds: z
    .int()
    .describe('Above 0 while this replica cannot read the log from a writable database.'),
  listeningSince: timestampSchema
    .optional()
    .describe('The end of the last registry downtime, which does not count toward lease expiry.'),
  probing: z.object({ instances: z.int(), lagMs: z.int(), isBraking: z.boolean() }),
  replicas: z.array(z.object({ id: z.string(), isIsolated: z.boolean() })),
});

@Controller()
export class StatusController {
  constructor(
    private readonly follower: LogFollower,
    private readonly replicas: Replicas,
    private readonly prober: Prober,
    private readonly readiness: Readiness,
  ) {}

  @Get('healthz')
  @Requires('anyone', { unmetered: true })
  @ApiOperation({ summary: 'Whether the process is alive' })
  @ApiOkResponse({ standardSchema: aliveSchema })
  alive(): z.infer<typeof aliveSchema> {
    return { status: 'ok' };
  }

  /**
   * The port opens only after the registry is loaded. A stale replica stays ready: during a
   * database outage all replicas are stale, and stale responses are better than none.
   */
  @Get('readyz')
  @Requires('anyone', { unmetered: true })
  @ApiOperation({ summary: 'Whether this replica should get traffic' })
  @ApiOkResponse({ standardSchema: readySchema })
  @ApiServiceUnavailableResponse({ standardSchema: readySchema })
  ready(@Res({ passthrough: true }) reply: FastifyReply): z.infer<typeof readySchema> {
    if (this.readiness.isStopping) {
      reply.status(HttpStatus.SERVICE_UNAVAILABLE);
      return { status: 'stopping' };
    }
    return { status: this.follower.staleSeconds > 0 ? 'stale' : 'ok' };
  }

  @Get('status')
  @Requires(ADMIN)
  @ApiOperation({ summary: "Show this replica's view of the log, the probes and its peers" })
  @ApiOkResponse({ standardSchema: statusSchema })
  status(): z.infer<typeof statusSchema> {
    const { follower, replicas, prober } = this;
    return {
      version: VERSION,
      replica: replicas.id,
      seq: follower.position.seq,
      staleSeconds: follower.staleSeconds,
      listeningSince: replicas.listeningSince,
      probing: {
        instances: prober.targetCount,
        lagMs: prober.lagMs,
        isBraking: replicas.isIsolated,
      },
      replicas: replicas.live,
    };
  }
}
