import { Module } from '@nestjs/common';
import { Settings } from '../config/settings.js';
import { CardFetcher } from './card-fetcher.js';
import { CredentialStore } from './credential-store.js';
import { DestinationCheck } from './destination-check.js';
import { EgressGuard } from './egress-guard.js';
import { OutboundClient } from './outbound-client.js';
import { WorkerTransport } from './worker-transport.js';

@Module({
  providers: [
    {
      provide: EgressGuard,
      useFactory: (settings: Settings) => new EgressGuard(settings),
      inject: [Settings],
    },
    WorkerTransport,
    CredentialStore,
    OutboundClient,
    CardFetcher,
    DestinationCheck,
  ],
  exports: [CredentialStore, OutboundClient, CardFetcher, DestinationCheck],
})
export class OutboundModule {}
