import { Module } from '@nestjs/common';
import { AgentWriter } from './agent-writer.js';
import { CardStore } from './card-store.js';
import { AgentRegistry } from './agent-registry.js';
import { EntrySerialiser } from './entry-serialiser.js';
import { NamespacesController } from './namespaces/namespaces.controller.js';
import { NamespacesService } from './namespaces/namespaces.service.js';
import { OfflineRetention } from './namespaces/offline-retention.js';

@Module({
  controllers: [NamespacesController],
  providers: [
    NamespacesService,
    OfflineRetention,
    AgentRegistry,
    AgentWriter,
    CardStore,
    EntrySerialiser,
  ],
  exports: [AgentRegistry, AgentWriter, CardStore, EntrySerialiser],
})
export class RegistryModule {}
