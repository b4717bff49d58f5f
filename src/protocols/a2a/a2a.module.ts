import { Module } from '@nestjs/common';
import { CapabilitySearchModule } from '../../search/capability/capability-search.module.js';
import { A2aController } from './a2a.controller.js';

@Module({ imports: [CapabilitySearchModule], controllers: [A2aController] })
export class A2aModule {}
