import { Module } from '@nestjs/common';
import { RegistryModule } from '../registry/registry.module.js';
import { OutboundModule } from '../platform/outbound/outbound.module.js';
import { CardVerifier } from './card-verifier.js';
import { KeyRefresher } from './key-refresher.js';
import { SignersController } from './signers.controller.js';
import { SignersService } from './signers.service.js';

@Module({
  imports: [RegistryModule, OutboundModule],
  controllers: [SignersController],
  providers: [SignersService, KeyRefresher, CardVerifier],
  exports: [CardVerifier, SignersService],
})
export class SignersModule {}
