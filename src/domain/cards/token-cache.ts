const SLOT_BITS = 15;

interface Entry<Value> {
  /** One character for each byte of the token. */
  key: string;
  value: Value;
}

/**
 * A direct-mapped cache whose key is a range of bytes. Unlike a lookup in a `Map`, a hit allocates
 * no string. A collision evicts the older entry, so crafted keys can cause nothing but misses.
 */
export class TokenCache<Value> {
  private readonly entries = Array.from<Entry<Value> | undefined>({ length: 2 ** SLOT_BITS });

  get(bytes: Buffer, start: number, end: number): Value | undefined {
    const entry = this.entries[getSlot(bytes, start, end)];
    if (entry?.key.length !== end - start) return undefined;
    for (let index = start; index < end; index++)
      if (bytes[index] !== entry.key.charCodeAt(index - start)) return undefined;
    return entry.value;
  }

  set(bytes: Buffer, start: number, end: number, value: Value): void {
    this.entries[getSlot(bytes, start, end)] = { key: bytes.toString('latin1', start, end), value };
  }
}

function getSlot(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  for (let index = start; index < end; index++)
    hash = Math.imul(hash ^ (bytes[index] ?? 0), 0x9e3779b1);
  return hash >>> (32 - SLOT_BITS);
}
