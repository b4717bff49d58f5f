import { Injectable } from '@nestjs/common';
import { Settings } from '../../platform/config/settings.js';
import { ZoneContents } from '../transfer/zone-contents.js';
import { ZoneHistory } from '../transfer/zone-history.js';
import type { Bytes } from '../wire/bytes.js';
import { EDE, TYPE } from '../wire/codes.js';
import type { Query } from '../wire/query.js';
import { QUESTION_NAME } from '../wire/record.js';
import { DnsResponse, type Transport } from '../wire/response.js';
import { Apex } from '../zone/apex.js';
import { ZoneSerial } from '../zone/zone-serial.js';
import type { DnsClientInfo } from './dns-clients.js';

/** Each transfer retains its versions of the zone. */
export const MAX_CONCURRENT_TRANSFERS = 8;
/** Bounds the work between two yields to the event loop, since a batch may add no record. */
const MAX_BATCHES_PER_STEP = 200;
const NO_MESSAGE = Buffer.alloc(0);

/**
 * The messages of a transfer. An empty buffer is not sent: it lets the caller yield to the event
 * loop. The transfer counts toward `MAX_CONCURRENT_TRANSFERS` until iteration ends.
 */
export interface Transfer extends Iterable<Buffer> {
  code: 'NOERROR';
}

/** Answers AXFR (RFC 5936) and IXFR (RFC 1995). */
@Injectable()
export class Transfers {
  private activeCount = 0;

  constructor(
    private readonly history: ZoneHistory,
    private readonly contents: ZoneContents,
    private readonly zoneSerial: ZoneSerial,
    private readonly apex: Apex,
    private readonly settings: Settings,
  ) {}

  /**
   * A transfer should include the changes that precede its query. Returns undefined if `query` can
   * be answered immediately.
   */
  waitForPendingChanges(query: Query, client: DnsClientInfo): Promise<void> | undefined {
    const type = query.question?.type;
    return (type === TYPE.AXFR || type === TYPE.IXFR) && this.isAuthorized(query, client)
      ? this.zoneSerial.waitForPendingChanges()
      : undefined;
  }

  handleQuery(query: Query, client: DnsClientInfo, transport: Transport): DnsResponse | Transfer {
    if (!this.isAuthorized(query, client))
      return new DnsResponse(query, transport, 'REFUSED', EDE.PROHIBITED);
    if (query.question?.name !== this.apex.name)
      return new DnsResponse(query, transport, 'NOTAUTH');

    const isIncremental = query.question.type === TYPE.IXFR;
    const clientSerial = isIncremental ? query.serial : undefined;
    if (isIncremental && clientSerial === undefined)
      return new DnsResponse(query, transport, 'FORMERR');
    if (transport === 'udp') {
      return isIncremental
        ? this.buildSoaResponse(query, transport, this.apex.serial)
        : new DnsResponse(query, transport, 'NOTIMP');
    }

    const version = this.history.latestVersion;
    if (!version) return new DnsResponse(query, transport, 'SERVFAIL', EDE.NOT_READY);
    if (clientSerial !== undefined && !isNewerSerial(version.serial, clientSerial))
      return this.buildSoaResponse(query, transport, version.serial);
    if (this.activeCount >= MAX_CONCURRENT_TRANSFERS)
      return new DnsResponse(query, transport, 'REFUSED', EDE.OVER_QUOTA);

    const versions = clientSerial === undefined ? [] : this.history.listVersionsFrom(clientSerial);
    const batches =
      this.contents.createDifference(versions, client) ??
      this.contents.generateFullZone(version, client);
    return { code: 'NOERROR', [Symbol.iterator]: () => this.generateMessages(query, batches) };
  }

  private isAuthorized({ signer }: Query, client: DnsClientInfo): boolean {
    const isSignatureRequired = this.settings.dns.tsigKeys.length > 0;
    return client.mayTransfer && (signer ? !signer.error : !isSignatureRequired);
  }

  /**
   * A single SOA means that the client is up to date or, over UDP with a newer serial, that it must
   * retry over TCP.
   */
  private buildSoaResponse(query: Query, transport: Transport, serial: number): DnsResponse {
    const response = new DnsResponse(query, transport, 'NOERROR');
    const fits = response.addAnswer(QUESTION_NAME + this.apex.encodeSoa(serial));
    return fits ? response : response.markTruncated();
  }

  private *generateMessages(query: Query, batches: Iterable<Bytes[]>): Generator<Buffer> {
    this.activeCount++;
    try {
      let message = new DnsResponse(query, 'tcp', 'NOERROR');
      let batchCount = 0;
      for (const batch of batches) {
        for (const record of batch) {
          if (message.addAnswer(record)) continue;
          yield message.toBuffer();
          message = new DnsResponse(query, 'tcp', 'NOERROR');
          message.addAnswer(record);
        }
        if (++batchCount % MAX_BATCHES_PER_STEP === 0) yield NO_MESSAGE;
      }
      yield message.toBuffer();
    } finally {
      this.activeCount--;
    }
  }
}

/** Serial number arithmetic, modulo 2^32 (RFC 1982). */
export function isNewerSerial(serial: number, otherSerial: number): boolean {
  return ((serial - otherSerial) | 0) > 0;
}
