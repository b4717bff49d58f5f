import { encodePointer, prefixLength16, encodeUint16, encodeUint32, type Bytes } from './bytes.js';
import { CLASS, HEADER_SIZE } from './codes.js';

/** A pointer to the question's name, for use as an owner name or as the suffix of another name. */
export const QUESTION_NAME = encodePointer(HEADER_SIZE);

export interface DnsRecord {
  /** Everything after the owner name. */
  bytes: Bytes;
  /** Records of a lower rank come first, and are truncated last. */
  rank: number;
  /** The relative probability of being first within its rank. */
  weight: number;
  /** The complete address record of the target host, for the additional section. */
  glue?: Bytes;
}

export function encodeRecord(type: number, ttl: number, data: Bytes): Bytes {
  return encodeUint16(type) + encodeUint16(CLASS.IN) + encodeUint32(ttl) + prefixLength16(data);
}

export function createUnrankedRecord(bytes: Bytes, glue?: Bytes): DnsRecord {
  return { bytes, rank: 0, weight: 0, glue };
}
