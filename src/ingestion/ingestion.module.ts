import { Module } from '@nestjs/common';
import { AdmissionModule } from './admission/admission.module.js';
import { ApplyController } from './apply/apply.controller.js';
import { ApplyService } from './apply/apply.service.js';
import { SetsService } from './apply/sets.service.js';
import { AuthModule } from '../auth/auth.module.js';
import { HealthModule } from '../health/health.module.js';
import { RegistryModule } from '../registry/registry.module.js';
import { OutboundModule } from '../platform/outbound/outbound.module.js';
import { SignersModule } from '../verification/signers.module.js';
import { IngestionPipeline } from './pipeline.js';
import { CardRefresher } from './refresh/card-refresher.js';
import { LeaseExpiry } from './leases/lease-expiry.js';
import { LeasesController } from './leases/leases.controller.js';
import { LeasesRepository } from './leases/leases.repository.js';
import { LeasesService } from './leases/leases.service.js';
import { ManagementController } from './registration/management.controller.js';
import { OwnerRemovalController } from './registration/owner-removal.controller.js';
import { OwnerRemovalService } from './registration/owner-removal.service.js';
import { PreviewController } from './registration/preview.controller.js';
import { RejectionsRepository } from './registration/rejections.repository.js';
import { RegistrationController } from './registration/registration.controller.js';
import { RegistrationService } from './registration/registration.service.js';

@Module({
  imports: [
    AdmissionModule,
    AuthModule,
    HealthModule,
    RegistryModule,
    OutboundModule,
    SignersModule,
  ],
  controllers: [
    RegistrationController,
    ManagementController,
    OwnerRemovalController,
    LeasesController,
    PreviewController,
    ApplyController,
  ],
  providers: [
    IngestionPipeline,
    RegistrationService,
    ApplyService,
    SetsService,
    OwnerRemovalService,
    LeasesService,
    LeasesRepository,
    LeaseExpiry,
    CardRefresher,
    RejectionsRepository,
  ],
  exports: [IngestionPipeline, RejectionsRepository],
})
export class IngestionModule {}
