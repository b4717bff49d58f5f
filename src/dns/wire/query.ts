import dns2 from 'dns2';
import type { TsigKey } from '../../platform/config/tsig-keys.js';
import type { Bytes } from './bytes.js';
import {
  DNSSEC_OK,
  FLAG,
  HEADER_SIZE,
  MAX_LABEL_BYTES,
  MAX_NAME_BYTES,
  MAX_UDP_BYTES,
  TYPE,
} from './codes.js';
import { verifyRequest, type ResponseSigner } from './tsig.js';

const TYPE_AND_CLASS_BYTES = 4;
const OPT_FIXED_BYTES = 11;
/** A valid query has at most an SOA, an OPT and a signature. */
const MAX_RECORDS = 4;

export interface Question {
  /** The original bytes, to be echoed: resolvers randomise the case to detect spoofed responses. */
  bytes: Bytes;
  /** In lower case. */
  name: Bytes;
  type: number;
  class: number;
}

export interface Edns {
  version: number;
  udpBytes: number;
  dnssecOk: boolean;
}

export interface Query {
  id: number;
  flags: number;
  /** Absent if anything after the header is malformed. */
  question?: Question;
  edns?: Edns;
  /** The zone serial that an IXFR client has. */
  serial?: number;
  /** Present if the query has a TSIG record, whether or not it is authentic. */
  signer?: ResponseSigner;
}

type RecordFields = Pick<Query, 'edns' | 'serial' | 'signer'>;

/**
 * Returns undefined if `packet` must not be answered: it is a response, or shorter than a header.
 */
export function readQuery(packet: Buffer, tsigKeys: readonly TsigKey[]): Query | undefined {
  if (packet.length < HEADER_SIZE) return undefined;
  const id = packet.readUInt16BE(0);
  const flags = packet.readUInt16BE(2);
  if (flags & FLAG.response) return undefined;

  const question = packet.readUInt16BE(4) === 1 ? readQuestion(packet) : undefined;
  const offset = HEADER_SIZE + (question?.bytes.length ?? 0);
  const records = question && readRecords(packet, offset, tsigKeys);
  if (records)
    return {
      id,
      flags,
      question,
      edns: records.edns,
      serial: records.serial,
      signer: records.signer,
    };
  // FORMERR without an OPT would signal that the server does not support EDNS (RFC 6891, 7).
  return { id, flags, edns: isOptRecordAt(packet, offset) ? readEdns(packet, offset) : undefined };
}

function readQuestion(packet: Buffer): Question | undefined {
  let offset = HEADER_SIZE;
  for (let length = packet[offset++]; length !== 0; length = packet[offset++]) {
    // This also rejects a compression pointer, which is invalid in the first name of a message.
    if (length === undefined || length > MAX_LABEL_BYTES) return undefined;
    offset += length;
  }
  const end = offset + TYPE_AND_CLASS_BYTES;
  if (offset - HEADER_SIZE > MAX_NAME_BYTES || end > packet.length) return undefined;

  const bytes = packet.toString('latin1', HEADER_SIZE, end);
  return {
    bytes,
    // Lowercasing does not alter the length bytes: they are at most 63, and "A" is 65.
    name: bytes.slice(0, -TYPE_AND_CLASS_BYTES).toLowerCase(),
    type: packet.readUInt16BE(offset),
    class: packet.readUInt16BE(offset + 2),
  };
}

/**
 * Most queries end with the question or one OPT record. Only the others use the slower dns2 parser.
 */
function readRecords(
  packet: Buffer,
  offset: number,
  tsigKeys: readonly TsigKey[],
): RecordFields | undefined {
  const additionalCount = packet.readUInt16BE(10);
  const recordCount = packet.readUInt16BE(6) + packet.readUInt16BE(8) + additionalCount;
  if (recordCount === 0) return offset === packet.length ? {} : undefined;
  if (recordCount === 1 && additionalCount === 1 && isOptRecordAt(packet, offset))
    return readOptRecord(packet, offset);
  return recordCount <= MAX_RECORDS && packet.length <= MAX_UDP_BYTES
    ? readRecordsWithDns2(packet, tsigKeys)
    : undefined;
}

function isOptRecordAt(packet: Buffer, offset: number): boolean {
  return (
    offset + OPT_FIXED_BYTES <= packet.length &&
    packet[offset] === 0 &&
    packet.readUInt16BE(offset + 1) === TYPE.EDNS
  );
}

function readOptRecord(packet: Buffer, offset: number): RecordFields | undefined {
  let optionOffset = offset + OPT_FIXED_BYTES;
  if (optionOffset + packet.readUInt16BE(offset + 9) !== packet.length) return undefined;
  while (optionOffset + 4 <= packet.length)
    optionOffset += 4 + packet.readUInt16BE(optionOffset + 2);
  if (optionOffset !== packet.length) return undefined;
  return { edns: readEdns(packet, offset) };
}

function readEdns(packet: Buffer, offset: number): Edns {
  return toEdns(packet.readUInt16BE(offset + 3), packet.readUInt32BE(offset + 5));
}

function readRecordsWithDns2(
  packet: Buffer,
  tsigKeys: readonly TsigKey[],
): RecordFields | undefined {
  const { errors, answers, authorities, additionals } = dns2.Packet.parse(packet);
  const records = [...answers, ...authorities, ...additionals];
  const [opt, duplicateOpt] = records.filter(({ type }) => type === TYPE.EDNS);
  if (errors.length > 0 || duplicateOpt) return undefined;
  if (opt && (opt.name || !additionals.includes(opt))) return undefined;
  const tsigCount = records.filter(({ type }) => type === TYPE.TSIG).length;
  const signer = tsigCount === 1 ? verifyRequest(packet, tsigKeys) : undefined;
  if (tsigCount > 0 && !signer) return undefined;
  return {
    signer,
    edns: opt && toEdns(opt.class, opt.ttl),
    serial: authorities.find(({ type }) => type === TYPE.SOA)?.serial,
  };
}

/** OPT reuses the class and TTL of an ordinary record (RFC 6891, 6.1.2). */
function toEdns(udpBytes: number, ttl: number): Edns {
  return { udpBytes, version: (ttl >>> 16) & 0xff, dnssecOk: (ttl & DNSSEC_OK) !== 0 };
}
