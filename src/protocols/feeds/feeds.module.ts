import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { CapabilitySearchModule } from '../../search/capability/capability-search.module.js';
import { BasicLoginHook } from './basic-login.hook.js';
import { FeedsController } from './feeds.controller.js';
import { FeedsService } from './feeds.service.js';

@Module({
  imports: [RegistryModule, CapabilitySearchModule],
  controllers: [FeedsController],
  providers: [FeedsService, BasicLoginHook],
})
export class FeedsModule {}
