import { Module } from '@nestjs/common';
import { RegistryModule } from '../../registry/registry.module.js';
import { SignersModule } from '../../verification/signers.module.js';
import { ApprovalsController } from './approvals.controller.js';
import { RulesController } from './rules.controller.js';
import { RulesService } from './rules.service.js';

@Module({
  imports: [RegistryModule, SignersModule],
  controllers: [RulesController, ApprovalsController],
  providers: [RulesService],
  exports: [RulesService],
})
export class AdmissionModule {}
