import { Module, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { createListenError } from '../common/operator-error.js';
import { Settings } from '../platform/config/settings.js';
import { RegistryModule } from '../registry/registry.module.js';
import { DnsCounters } from './dns-counters.js';
import { DnsClients } from './server/dns-clients.js';
import { DnsViewers } from './server/dns-viewers.js';
import { Notifier } from './server/notifier.js';
import { Responder } from './server/responder.js';
import { TcpListener } from './server/tcp-listener.js';
import { Transfers } from './server/transfers.js';
import { UdpListener } from './server/udp-listener.js';
import { ZoneContents } from './transfer/zone-contents.js';
import { ZoneHistory } from './transfer/zone-history.js';
import { AgentRecords } from './zone/agent-records.js';
import { AnswerCache } from './zone/answer-cache.js';
import { Apex } from './zone/apex.js';
import { ZoneSerial } from './zone/zone-serial.js';
import { Zone } from './zone/zone.js';

@Module({
  imports: [RegistryModule],
  providers: [
    AgentRecords,
    AnswerCache,
    Apex,
    Zone,
    ZoneContents,
    ZoneHistory,
    ZoneSerial,
    DnsClients,
    DnsViewers,
    Notifier,
    Responder,
    TcpListener,
    Transfers,
    UdpListener,
    DnsCounters,
  ],
  exports: [DnsCounters],
})
export class DnsModule implements OnModuleInit, OnModuleDestroy {
  constructor(
    private readonly udp: UdpListener,
    private readonly tcp: TcpListener,
    private readonly settings: Settings,
  ) {}

  /**
   * Listens before the registry loads: a resolver fails over sooner on SERVFAIL than on a timeout.
   */
  async onModuleInit(): Promise<void> {
    const { host, dns } = this.settings;
    try {
      await this.udp.listen(host, dns.port);
      await this.tcp.listen(host, dns.port);
    } catch (error) {
      this.onModuleDestroy();
      throw createListenError(error, host, dns.port, 'ROLLCALL_DNS_PORT');
    }
  }

  onModuleDestroy(): void {
    this.udp.close();
    this.tcp.close();
  }
}
