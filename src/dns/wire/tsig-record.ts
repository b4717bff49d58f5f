import { encodeUint16, encodeUint32, prefixLength16, type Bytes } from './bytes.js';
import { CLASS, HEADER_SIZE, MAX_LABEL_BYTES, MAX_NAME_BYTES, TYPE } from './codes.js';

const POINTER_FLAGS = 0xc0;
const ADDITIONAL_COUNT_OFFSET = 10;
const CLASS_AND_TTL = encodeUint16(CLASS.ANY) + encodeUint32(0);

/** The fields of a TSIG record (RFC 8945, 4.2). Names are uncompressed and in lower case. */
export interface TsigRecord {
  keyName: Bytes;
  algorithmName: Bytes;
  /** Unix time, in seconds. */
  timeSigned: number;
  /** The permitted difference from `timeSigned`, in seconds. */
  fudge: number;
  mac: Bytes;
  originalId: number;
  error: number;
  otherData: Bytes;
}

export interface SignedMessage {
  /** The message as it was before `tsig` was appended. */
  message: Buffer;
  tsig: TsigRecord;
}

/** Returns undefined unless the additional section ends with a well-formed TSIG record. */
export function readSignedMessage(packet: Buffer): SignedMessage | undefined {
  try {
    const additionalCount = packet.readUInt16BE(ADDITIONAL_COUNT_OFFSET);
    if (additionalCount === 0) return undefined;
    const reader = new PacketReader(packet, HEADER_SIZE);
    for (let count = packet.readUInt16BE(4); count > 0; count--) reader.skipQuestion();
    const recordCount = packet.readUInt16BE(6) + packet.readUInt16BE(8) + additionalCount;
    for (let count = recordCount - 1; count > 0; count--) reader.skipRecord();

    const message = Buffer.from(packet.subarray(0, reader.offset));
    message.writeUInt16BE(additionalCount - 1, ADDITIONAL_COUNT_OFFSET);
    const tsig = readTsigRecord(reader);
    return tsig && { message, tsig };
  } catch (error) {
    if (error instanceof MalformedPacketError) return undefined;
    throw error;
  }
}

export function appendTsigRecord(message: Buffer, tsig: TsigRecord): Buffer {
  const packet = Buffer.concat([message, Buffer.from(encodeTsigRecord(tsig), 'latin1')]);
  packet.writeUInt16BE(message.readUInt16BE(ADDITIONAL_COUNT_OFFSET) + 1, ADDITIONAL_COUNT_OFFSET);
  return packet;
}

export function encodeTsigRecord(tsig: TsigRecord): Bytes {
  const data =
    tsig.algorithmName +
    encodeTimers(tsig) +
    prefixLength16(tsig.mac) +
    encodeUint16(tsig.originalId) +
    encodeUint16(tsig.error) +
    prefixLength16(tsig.otherData);
  return tsig.keyName + encodeUint16(TYPE.TSIG) + CLASS_AND_TTL + prefixLength16(data);
}

/** The fields that the MAC of a request or a first response covers (RFC 8945, 4.3.3). */
export function encodeVariables(tsig: TsigRecord): Bytes {
  const { keyName, algorithmName, error, otherData } = tsig;
  const trailer = encodeUint16(error) + prefixLength16(otherData);
  return keyName + CLASS_AND_TTL + algorithmName + encodeTimers(tsig) + trailer;
}

/** The fields that the MAC of each later message of a response covers (RFC 8945, 5.3.1). */
export function encodeTimers({ timeSigned, fudge }: TsigRecord): Bytes {
  return encodeTime(timeSigned) + encodeUint16(fudge);
}

/** A 48-bit integer. */
export function encodeTime(seconds: number): Bytes {
  return encodeUint16(Math.floor(seconds / 2 ** 32)) + encodeUint32(seconds);
}

function readTsigRecord(reader: PacketReader): TsigRecord | undefined {
  const keyName = reader.readName();
  const isTsig =
    reader.readUint(2) === TYPE.TSIG && reader.readBytes(CLASS_AND_TTL.length) === CLASS_AND_TTL;
  if (!isTsig || reader.readUint(2) !== reader.remainingBytes) return undefined;
  const tsig = {
    keyName,
    algorithmName: reader.readName(),
    timeSigned: reader.readUint(6),
    fudge: reader.readUint(2),
    mac: reader.readBytes(reader.readUint(2)),
    originalId: reader.readUint(2),
    error: reader.readUint(2),
    otherData: reader.readBytes(reader.readUint(2)),
  };
  return reader.remainingBytes === 0 ? tsig : undefined;
}

class MalformedPacketError extends Error {}

/** dns2 reports no offsets, and a MAC covers the exact bytes that precede the TSIG record. */
class PacketReader {
  constructor(
    private readonly packet: Buffer,
    public offset: number,
  ) {}

  get remainingBytes(): number {
    return this.packet.length - this.offset;
  }

  readUint(byteCount: number): number {
    return this.packet.readUIntBE(this.advanceOffset(byteCount), byteCount);
  }

  readBytes(byteCount: number): Bytes {
    return this.packet.toString('latin1', this.advanceOffset(byteCount), this.offset);
  }

  /** Returns the name uncompressed and in lower case. */
  readName(): Bytes {
    const start = this.offset;
    let name = '';
    let length = this.readUint(1);
    for (; length > 0 && length <= MAX_LABEL_BYTES; length = this.readUint(1))
      name += String.fromCharCode(length) + this.readBytes(length);
    name = name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    name += length === 0 ? '\0' : this.readPointerTarget(length, start);
    if (name.length > MAX_NAME_BYTES)
      throw new MalformedPacketError(`The name at offset ${start} has ${name.length} bytes`);
    return name;
  }

  skipQuestion(): void {
    this.readName();
    this.advanceOffset(4);
  }

  skipRecord(): void {
    this.skipQuestion();
    this.advanceOffset(4);
    this.advanceOffset(this.readUint(2));
  }

  /** The target must precede `nameOffset`, which rules out a cycle. */
  private readPointerTarget(firstByte: number, nameOffset: number): Bytes {
    const target = ((firstByte & ~POINTER_FLAGS) << 8) | this.readUint(1);
    if (firstByte < POINTER_FLAGS || target >= nameOffset)
      throw new MalformedPacketError(`The name at offset ${nameOffset} has an invalid pointer`);
    return new PacketReader(this.packet, target).readName();
  }

  /** Returns the previous offset. */
  private advanceOffset(byteCount: number): number {
    if (byteCount > this.remainingBytes)
      throw new MalformedPacketError(`Cannot read ${byteCount} bytes at offset ${this.offset}`);
    this.offset += byteCount;
    return this.offset - byteCount;
  }
}
