import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { TextSearchModule } from '../text/text-search.module.js';
import { AgentListService } from './agent-list.service.js';
import { CachedLookupHook } from './cached-lookup.hook.js';
import { CapabilitiesService } from './capabilities.service.js';
import { ListController } from './list.controller.js';
import { ResponseCache } from './response-cache.js';

@Module({
  imports: [RegistryModule, TextSearchModule],
  controllers: [ListController],
  providers: [AgentListService, CachedLookupHook, CapabilitiesService, ResponseCache],
  exports: [AgentListService, CapabilitiesService, ResponseCache],
})
export class CapabilitySearchModule {}
