import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { OutboundModule } from '../../platform/outbound/outbound.module.js';
import { SearchIndex } from './search-index.js';
import { SearchService } from './search.service.js';
import { SemanticSearch } from './semantic/semantic-search.js';

@Module({
  imports: [RegistryModule, OutboundModule],
  providers: [SearchIndex, SemanticSearch, SearchService],
  exports: [SearchIndex, SearchService],
})
export class TextSearchModule {}
