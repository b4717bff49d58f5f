import { Module } from '@nestjs/common';
import { IngestionModule } from '../ingestion.module.js';
import { RegistryModule } from '../../registry/registry.module.js';
import { OutboundModule } from '../../platform/outbound/outbound.module.js';
import { DiscoveredAgents } from '../kubernetes/discovered-agents.js';
import { KubernetesDiscovery } from '../kubernetes/kubernetes-discovery.js';
import { ImportedAgents } from './imported-agents.js';
import { Importer } from './importer.js';
import { SourcesController } from './sources.controller.js';
import { SourcesService } from './sources.service.js';

@Module({
  imports: [IngestionModule, RegistryModule, OutboundModule],
  controllers: [SourcesController],
  providers: [ImportedAgents, Importer, SourcesService, DiscoveredAgents, KubernetesDiscovery],
})
export class SourcesModule {}
