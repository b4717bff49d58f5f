import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { HealthModule } from '../../health/health.module.js';
import { Readiness } from './readiness.js';
import { StatusController } from './status.controller.js';

@Module({ imports: [HealthModule], controllers: [StatusController], providers: [Readiness] })
export class StatusModule {
  /** Adds `Rollcall-Stale` to every response while this replica cannot read the log. */
  constructor({ httpAdapter }: HttpAdapterHost, follower: LogFollower, readiness: Readiness) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRequest', (_request, reply, done) => {
      const { staleSeconds } = follower;
      if (staleSeconds > 0) reply.header('rollcall-stale', staleSeconds);
      // Clients close their keep-alive connections now, which avoids a race with the server closing
      // them.
      if (readiness.isStopping) reply.header('connection', 'close');
      done();
    });
  }
}
