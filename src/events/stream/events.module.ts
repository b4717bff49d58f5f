import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { EventsController } from './events.controller.js';
import { InitialFrames } from './initial-frames.js';
import { WatchService } from './watch.service.js';

@Module({
  imports: [RegistryModule],
  controllers: [EventsController],
  providers: [WatchService, InitialFrames],
  exports: [WatchService],
})
export class EventsModule {}
