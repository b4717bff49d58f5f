import { Inject, Injectable } from '@nestjs/common';
import { TokenBuckets } from '../../auth/token-buckets.js';
import type { Viewer } from '../../domain/agents/access.js';
import { Settings } from '../../platform/config/settings.js';
import type { TsigKey } from '../../platform/config/tsig-keys.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { DnsCounters } from '../dns-counters.js';
import { isWithinZone, encodePointer, type Bytes } from '../wire/bytes.js';
import { CLASS, EDE, FLAG, HEADER_SIZE, TYPE } from '../wire/codes.js';
import { readQuery, type Query, type Question } from '../wire/query.js';
import { DnsResponse, type Transport } from '../wire/response.js';
import { AnswerCache } from '../zone/answer-cache.js';
import { Apex } from '../zone/apex.js';
import type { DnsClientInfo } from './dns-clients.js';
import { DnsViewers } from './dns-viewers.js';
import { Transfers, type Transfer } from './transfers.js';

const BURST_SECONDS = 2;

/** Builds the response to a packet. It does not throw on malformed input. */
@Injectable()
export class Responder {
  private readonly buckets?: TokenBuckets;
  private readonly tsigKeys: readonly TsigKey[];

  constructor(
    private readonly answerCache: AnswerCache,
    private readonly viewers: DnsViewers,
    private readonly transfers: Transfers,
    private readonly apex: Apex,
    private readonly follower: LogFollower,
    private readonly counters: DnsCounters,
    { dns: { rateLimit, tsigKeys } }: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.tsigKeys = tsigKeys;
    if (rateLimit > 0) this.buckets = new TokenBuckets(rateLimit, rateLimit * BURST_SECONDS);
  }

  handleUdpQuery(packet: Buffer, client: DnsClientInfo): Buffer | undefined {
    const query = readQuery(packet, this.tsigKeys);
    if (!query) return undefined;
    if (!client.isInternal && this.isRateLimited(query, client))
      return this.handleRateLimitedQuery(query);
    const response = this.buildResponse(query, client, 'udp');
    return response instanceof DnsResponse ? response.toBuffer() : undefined;
  }

  /**
   * Returns undefined if `packet` is not a DNS query, and a promise only while a transfer waits for
   * a serial that covers the latest changes.
   */
  handleTcpQuery(
    packet: Buffer,
    client: DnsClientInfo,
  ): Iterable<Buffer> | Promise<Iterable<Buffer>> | undefined {
    const query = readQuery(packet, this.tsigKeys);
    if (!query) return undefined;
    const respond = (): Iterable<Buffer> => toMessages(this.buildResponse(query, client, 'tcp'));
    return this.transfers.waitForPendingChanges(query, client)?.then(respond) ?? respond();
  }

  /** A namespace's `dnsNetworks` exempts only the queries for its own names. */
  private isRateLimited({ question }: Query, client: DnsClientInfo): boolean {
    if (!this.buckets || (question && this.findViewer(question, client)?.canReadInternal))
      return false;
    return Boolean(this.buckets.takeToken(client.network));
  }

  private findViewer({ name }: Question, client: DnsClientInfo): Viewer | undefined {
    return this.viewers.findViewer(client, this.apex.getNamespace(name));
  }

  /**
   * A UDP source address can be spoofed for a reflection attack. Half of the rate-limited queries
   * get a truncated response no larger than the query, so that a real client retries over TCP.
   */
  private handleRateLimitedQuery(query: Query): Buffer | undefined {
    if (!query.question || Math.random() < 0.5) {
      this.counters.rateLimited.dropped++;
      return undefined;
    }
    this.counters.rateLimited.truncated++;
    return new DnsResponse(query, 'udp', 'NOERROR').markTruncated().toBuffer();
  }

  private buildResponse(
    query: Query,
    client: DnsClientInfo,
    transport: Transport,
  ): DnsResponse | Transfer {
    try {
      const response = this.routeQuery(query, client, transport);
      this.counters.countQuery(transport, response.code);
      return response;
    } catch (error) {
      return this.handleError(query, transport, error);
    }
  }

  private handleError(query: Query, transport: Transport, error: unknown): DnsResponse {
    this.logger.error({ err: error }, 'A DNS query failed');
    this.counters.countQuery(transport, 'SERVFAIL');
    return new DnsResponse(query, transport, 'SERVFAIL');
  }

  private routeQuery(
    query: Query,
    client: DnsClientInfo,
    transport: Transport,
  ): DnsResponse | Transfer {
    const { question, edns } = query;
    if (query.signer?.error) return new DnsResponse(query, transport, 'NOTAUTH');
    if (query.flags & FLAG.opcode) return new DnsResponse(query, transport, 'NOTIMP');
    if (!question || question.type === TYPE.EDNS)
      return new DnsResponse(query, transport, 'FORMERR');
    if (edns && edns.version > 0) return new DnsResponse(query, transport, 'BADVERS');

    const isInternet = question.class === CLASS.IN || question.class === CLASS.ANY;
    if (!isInternet || !isWithinZone(question.name, this.apex.name))
      return new DnsResponse(query, transport, 'REFUSED', EDE.NOT_AUTHORITATIVE);
    if (!this.apex.isLoaded) return new DnsResponse(query, transport, 'SERVFAIL', EDE.NOT_READY);
    if (question.type === TYPE.AXFR || question.type === TYPE.IXFR)
      return this.transfers.handleQuery(query, client, transport);

    const viewer = this.findViewer(question, client);
    const records = viewer && this.answerCache.get(question, viewer);
    const staleError = records ? EDE.STALE_ANSWER : EDE.STALE_NXDOMAIN_ANSWER;
    const extendedError = this.follower.staleSeconds > 0 ? staleError : undefined;
    const response = new DnsResponse(
      query,
      transport,
      records ? 'NOERROR' : 'NXDOMAIN',
      extendedError,
    );
    return records?.count
      ? response.addAnswerSet(records)
      : response.addAuthority(this.buildSoaRecord(question));
  }

  /** A negative response carries the SOA, which sets the negative caching TTL (RFC 2308). */
  private buildSoaRecord({ name }: Question): Bytes {
    return encodePointer(HEADER_SIZE + name.length - this.apex.name.length) + this.apex.soa;
  }
}

function toMessages(response: DnsResponse | Transfer): Iterable<Buffer> {
  return response instanceof DnsResponse ? [response.toBuffer()] : response;
}
