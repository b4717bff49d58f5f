import { createHmac, timingSafeEqual } from 'node:crypto';
import { TSIG_ALGORITHMS, type TsigKey } from '../../platform/config/tsig-keys.js';
import { encodeName, encodeUint16, prefixLength16, type Bytes } from './bytes.js';
import {
  appendTsigRecord,
  encodeTime,
  encodeTimers,
  encodeTsigRecord,
  encodeVariables,
  readSignedMessage,
  type SignedMessage,
  type TsigRecord,
} from './tsig-record.js';

export const TSIG_ERROR = { BADSIG: 16, BADKEY: 17, BADTIME: 18, BADTRUNC: 22 } as const;
export type TsigError = keyof typeof TSIG_ERROR;

const FUDGE_SECONDS = 300;
const MIN_MAC_BYTES = 10;

/** Signs the messages of the response to one signed request, in order (RFC 8945, 5.3). */
export class ResponseSigner {
  /** The size of the record that `signMessage` appends. */
  readonly byteLength: number;
  private previousMac: Bytes;
  private isFirstMessage = true;

  /** `key` is undefined if the request's MAC was not verified. Such a response has no MAC. */
  constructor(
    private readonly request: TsigRecord,
    private readonly key: TsigKey | undefined,
    readonly error: TsigError | undefined,
  ) {
    this.previousMac = request.mac;
    this.byteLength = encodeTsigRecord(this.createRecord()).length + (key ? getMacBytes(key) : 0);
  }

  signMessage(message: Buffer): Buffer {
    const tsig = this.createRecord();
    if (this.key) {
      const trailer = this.isFirstMessage ? encodeVariables(tsig) : encodeTimers(tsig);
      tsig.mac = computeMac(this.key, this.previousMac, { message, tsig }, trailer);
    }
    this.previousMac = tsig.mac;
    this.isFirstMessage = false;
    return appendTsigRecord(message, tsig);
  }

  /** BADTIME echoes the client's time, so that it can verify the response (RFC 8945, 5.2.3). */
  private createRecord(): TsigRecord {
    const { request, error } = this;
    const timeFields =
      error === 'BADTIME'
        ? { otherData: encodeTime(getUnixSeconds()) }
        : { otherData: '', timeSigned: getUnixSeconds(), fudge: FUDGE_SECONDS };
    return { ...request, ...timeFields, mac: '', error: error ? TSIG_ERROR[error] : 0 };
  }
}

/**
 * Verifies the TSIG record of `packet` (RFC 8945, 5.2). Returns undefined if the record is
 * malformed, which is a FORMERR.
 */
export function verifyRequest(
  packet: Buffer,
  keys: readonly TsigKey[],
): ResponseSigner | undefined {
  const request = readSignedMessage(packet);
  if (!request) return undefined;
  const { tsig } = request;
  const key = keys.find((candidate) => isSignedWith(tsig, candidate));
  if (!key) return new ResponseSigner(tsig, undefined, 'BADKEY');
  if (!hasValidMacLength(tsig, key)) return undefined;
  const error = verifySignature(request, key);
  return new ResponseSigner(tsig, error === 'BADSIG' ? undefined : key, error);
}

/** Returns the signed request, and its MAC for `verifyResponse`. */
export function signRequest(message: Buffer, key: TsigKey): { packet: Buffer; mac: Bytes } {
  const tsig: TsigRecord = {
    keyName: encodeName(key.name),
    algorithmName: encodeName(key.algorithm),
    timeSigned: getUnixSeconds(),
    fudge: FUDGE_SECONDS,
    mac: '',
    originalId: message.readUInt16BE(0),
    error: 0,
    otherData: '',
  };
  tsig.mac = computeMac(key, undefined, { message, tsig }, encodeVariables(tsig));
  return { packet: appendTsigRecord(message, tsig), mac: tsig.mac };
}

/** Verifies a response of one message (RFC 8945, 5.4). Returns undefined if it is authentic. */
export function verifyResponse(
  packet: Buffer,
  key: TsigKey,
  requestMac: Bytes,
): TsigError | 'FORMERR' | undefined {
  const response = readSignedMessage(packet);
  if (!response) return 'FORMERR';
  if (!isSignedWith(response.tsig, key)) return 'BADKEY';
  return hasValidMacLength(response.tsig, key)
    ? verifySignature(response, key, requestMac)
    : 'FORMERR';
}

/** The checks are in the order of RFC 8945, 5.2. No truncated MAC is accepted. */
function verifySignature(
  signed: SignedMessage,
  key: TsigKey,
  requestMac?: Bytes,
): TsigError | undefined {
  const { mac, timeSigned, fudge } = signed.tsig;
  const expectedMac = computeMac(key, requestMac, signed, encodeVariables(signed.tsig));
  const isAuthentic = timingSafeEqual(
    Buffer.from(mac, 'latin1'),
    Buffer.from(expectedMac.slice(0, mac.length), 'latin1'),
  );
  if (!isAuthentic) return 'BADSIG';
  if (Math.abs(getUnixSeconds() - timeSigned) > fudge) return 'BADTIME';
  return mac.length < expectedMac.length ? 'BADTRUNC' : undefined;
}

/** A forwarder may have changed the message id, so the MAC covers `originalId` instead. */
function computeMac(
  key: TsigKey,
  previousMac: Bytes | undefined,
  { message, tsig }: SignedMessage,
  trailer: Bytes,
): Bytes {
  return createHmac(TSIG_ALGORITHMS[key.algorithm].hash, key.secret)
    .update(previousMac === undefined ? '' : prefixLength16(previousMac), 'latin1')
    .update(encodeUint16(tsig.originalId), 'latin1')
    .update(message.subarray(2))
    .update(trailer, 'latin1')
    .digest()
    .toString('latin1');
}

function isSignedWith({ keyName, algorithmName }: TsigRecord, key: TsigKey): boolean {
  return keyName === encodeName(key.name) && algorithmName === encodeName(key.algorithm);
}

/** RFC 8945, 5.2.2.1. */
function hasValidMacLength({ mac }: TsigRecord, key: TsigKey): boolean {
  const fullBytes = getMacBytes(key);
  return mac.length <= fullBytes && mac.length >= Math.max(MIN_MAC_BYTES, fullBytes / 2);
}

function getMacBytes({ algorithm }: TsigKey): number {
  return TSIG_ALGORITHMS[algorithm].macBytes;
}

function getUnixSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
