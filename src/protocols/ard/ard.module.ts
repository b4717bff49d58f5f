import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { OutboundModule } from '../../platform/outbound/outbound.module.js';
import { TextSearchModule } from '../../search/text/text-search.module.js';
import { ArdEntries } from './ard-entries.js';
import { ArdSearchService } from './ard-search.service.js';
import { ArdController } from './ard.controller.js';
import { BrowseService } from './browse.service.js';
import { ManifestService } from './manifest.service.js';
import { Peers } from './peers.js';

@Module({
  imports: [RegistryModule, TextSearchModule, OutboundModule],
  controllers: [ArdController],
  providers: [ArdEntries, ArdSearchService, BrowseService, ManifestService, Peers],
})
export class ArdModule {}
