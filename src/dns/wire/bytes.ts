/**
 * Bytes in DNS wire format, one per character. Unlike small Buffers, strings are cheap to store and
 * to concatenate, and can be map keys.
 */
export type Bytes = string;

export function encodeUint16(value: number): Bytes {
  return String.fromCharCode((value >>> 8) & 0xff, value & 0xff);
}

export function encodeUint32(value: number): Bytes {
  return encodeUint16(value >>> 16) + encodeUint16(value);
}

export function encodeUtf8(text: string): Bytes {
  return Buffer.from(text).toString('latin1');
}

/** A label or a TXT string: one byte of length, then the content. */
export function prefixLength8(content: Bytes): Bytes {
  return String.fromCharCode(content.length) + content;
}

export function prefixLength16(content: Bytes): Bytes {
  return encodeUint16(content.length) + content;
}

/** Encodes `name`, which is ASCII and has no trailing dot, without compression. */
export function encodeName(name: string): Bytes {
  return `${name}.`.split('.').map(prefixLength8).join('');
}

/** A compression pointer to the name at `offset` in the same message. */
export function encodePointer(offset: number): Bytes {
  return encodeUint16(0xc000 | offset);
}

/** Whether `name` is `zone` or a subdomain of it. The suffix must start at a label boundary. */
export function isWithinZone(name: Bytes, zone: Bytes): boolean {
  let offset = 0;
  while (offset < name.length - zone.length) offset += 1 + name.charCodeAt(offset);
  return offset === name.length - zone.length && name.endsWith(zone);
}

/** The labels of `name` that precede `zone`. `name` must be within `zone`. */
export function getRelativeLabels(name: Bytes, zone: Bytes): string[] {
  const labels: string[] = [];
  let offset = 0;
  while (offset < name.length - zone.length) {
    const end = offset + 1 + name.charCodeAt(offset);
    labels.push(name.slice(offset + 1, end));
    offset = end;
  }
  return labels;
}
