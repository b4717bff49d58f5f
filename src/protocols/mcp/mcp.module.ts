import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { CapabilitySearchModule } from '../../search/capability/capability-search.module.js';
import { McpController } from './mcp.controller.js';

@Module({ imports: [RegistryModule, CapabilitySearchModule], controllers: [McpController] })
export class McpModule {}
