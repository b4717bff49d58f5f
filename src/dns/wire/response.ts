import { prefixLength16, encodeUint16, type Bytes } from './bytes.js';
import {
  DNSSEC_OK,
  EDNS_OPTION_CODE,
  FLAG,
  HEADER_SIZE,
  MAX_TCP_BYTES,
  MAX_UDP_BYTES,
  PLAIN_UDP_BYTES,
  RCODE,
  TYPE,
  type ResponseCode,
} from './codes.js';
import type { Query } from './query.js';
import type { RecordSet } from './record-set.js';

export type Transport = 'udp' | 'tcp';

const OPT_START = `\0${encodeUint16(TYPE.EDNS)}${encodeUint16(MAX_UDP_BYTES)}`;
const ECHOED_FLAGS = FLAG.opcode | FLAG.recursionDesired | FLAG.checkingDisabled;

/** Builds a response. All response size limits are enforced here. */
export class DnsResponse {
  private readonly opt: Bytes;
  private remainingBytes: number;
  private body: Bytes = '';
  private flags: number;
  private answerCount = 0;
  private authorityCount = 0;
  private additionalCount = 0;

  /**
   * `extendedError` is an Extended DNS Error code (RFC 8914). It is sent only if `query` has EDNS.
   */
  constructor(
    private readonly query: Query,
    private readonly transport: Transport,
    readonly code: ResponseCode,
    extendedError?: number,
  ) {
    this.opt = encodeOptRecord(query, code, extendedError);
    const fixedBytes = HEADER_SIZE + (query.question?.bytes.length ?? 0) + this.opt.length;
    this.remainingBytes =
      getMaxResponseBytes(query, transport) - fixedBytes - (query.signer?.byteLength ?? 0);
    this.flags = FLAG.response | (query.flags & ECHOED_FLAGS) | (RCODE[code] & 0xf);
    if (code === 'NOERROR' || code === 'NXDOMAIN') this.flags |= FLAG.authoritative;
  }

  /** Adds as many of `records` as fit and, if all fit, as many of their glue records as fit. */
  addAnswerSet(records: RecordSet): this {
    const { bytes, count } = records.selectRecords(this.remainingBytes);
    this.appendRecord(bytes);
    this.answerCount += count;
    if (count < records.count) return this.markTruncated();
    for (const address of records.glue) if (this.appendRecord(address)) this.additionalCount++;
    return this;
  }

  /** Returns false, and adds nothing, if `record` does not fit. */
  addAnswer(record: Bytes): boolean {
    const fits = this.appendRecord(record);
    if (fits) this.answerCount++;
    return fits;
  }

  addAuthority(record: Bytes): this {
    if (!this.appendRecord(record)) return this.markTruncated();
    this.authorityCount++;
    return this;
  }

  /** Sets TC, so that the client retries over TCP. It has no effect on a TCP response. */
  markTruncated(): this {
    if (this.transport === 'udp') this.flags |= FLAG.truncated;
    return this;
  }

  /** Call once for each message, in order: a signature covers that of the previous message. */
  toBuffer(): Buffer {
    const { id, question, signer } = this.query;
    const sections = (question?.bytes ?? '') + this.body + this.opt;
    const packet = Buffer.allocUnsafe(HEADER_SIZE + sections.length);
    packet.writeUInt16BE(id, 0);
    packet.writeUInt16BE(this.flags, 2);
    packet.writeUInt16BE(question ? 1 : 0, 4);
    packet.writeUInt16BE(this.answerCount, 6);
    packet.writeUInt16BE(this.authorityCount, 8);
    packet.writeUInt16BE(this.additionalCount + (this.opt ? 1 : 0), 10);
    packet.write(sections, HEADER_SIZE, 'latin1');
    return signer ? signer.signMessage(packet) : packet;
  }

  private appendRecord(record: Bytes): boolean {
    if (record.length > this.remainingBytes) return false;
    this.remainingBytes -= record.length;
    this.body += record;
    return true;
  }
}

function getMaxResponseBytes({ edns }: Query, transport: Transport): number {
  if (transport === 'tcp') return MAX_TCP_BYTES;
  return Math.min(Math.max(edns?.udpBytes ?? 0, PLAIN_UDP_BYTES), MAX_UDP_BYTES);
}

function encodeOptRecord(
  { edns }: Query,
  code: ResponseCode,
  extendedError: number | undefined,
): Bytes {
  if (!edns) return '';
  const highCodeAndVersion = encodeUint16((RCODE[code] >> 4) << 8);
  const options =
    extendedError === undefined
      ? ''
      : encodeUint16(EDNS_OPTION_CODE.EDE) + prefixLength16(encodeUint16(extendedError));
  return (
    OPT_START +
    highCodeAndVersion +
    encodeUint16(edns.dnssecOk ? DNSSEC_OK : 0) +
    prefixLength16(options)
  );
}
