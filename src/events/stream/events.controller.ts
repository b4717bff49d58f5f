import { Controller, Get, Query, Req, Res } from '@nestjs/common';
import { ApiHeader, ApiOkResponse, ApiOperation, ApiProduces } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { GuardedRequest } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { Settings } from '../../platform/config/settings.js';
import { filterSchema, toFilter } from '../../search/capability/filter.schema.js';
import { hashView } from './event-id.js';
import { BacklogLimit } from './backlog-limit.js';
import { EventStream } from './event-stream.js';
import { GRANULARITIES } from './frames.js';
import { WatchService } from './watch.service.js';

const watchQuerySchema = filterSchema.extend({
  granularity: z
    .enum(GRANULARITIES)
    .default('agent')
    .describe('With `instance`, a change to an instance does not repeat the whole entry.'),
});

@Controller('events')
export class EventsController {
  private readonly backlogs: BacklogLimit;

  constructor(
    private readonly watches: WatchService,
    { memory }: Settings,
  ) {
    this.backlogs = new BacklogLimit(memory.watchBacklogBytes);
  }

  @Get()
  @Requires(READ, { namespaces: 'many' })
  @ApiOperation({ summary: 'Watch agents: a snapshot, then each change, as server-sent events' })
  @ApiHeader({
    name: 'Last-Event-ID',
    required: false,
    description: 'Resumes after that event, on any replica.',
  })
  @ApiProduces('text/event-stream')
  @ApiOkResponse({
    schema: { type: 'string' },
    description:
      'The events are snapshot, put, remove, reset and heartbeat, and with `granularity=instance` also instance_put and instance_remove.',
  })
  async watch(
    @Query({ schema: watchQuerySchema }) query: z.infer<typeof watchQuerySchema>,
    @Req() { viewer, caller, url, method, headers }: GuardedRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    if (method === 'HEAD') return void reply.type('text/event-stream').send();
    const request = {
      viewer,
      caller,
      viewHash: hashView(viewer, url),
      url,
      filter: toFilter(query),
      granularity: query.granularity,
      lastEventId: headers['last-event-id']?.toString(),
    };
    await this.watches.startWatch(
      request,
      () => new EventStream(reply.hijack().raw, this.backlogs),
    );
  }
}
