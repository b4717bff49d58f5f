import { Module } from '@nestjs/common';
import { AuthModule } from '../../auth/auth.module.js';
import { RegistryModule } from '../../registry/registry.module.js';
import { HealthModule } from '../../health/health.module.js';
import { IngestionModule } from '../../ingestion/ingestion.module.js';
import { DetailController } from './detail.controller.js';
import { DetailService } from './detail.service.js';

@Module({
  imports: [AuthModule, RegistryModule, HealthModule, IngestionModule],
  controllers: [DetailController],
  providers: [DetailService],
})
export class DetailModule {}
