type NumericArray = Uint8Array | Uint16Array | Uint32Array | Float32Array;

/** Returns `array` if it has at least `length` elements, or else a copy with spare capacity. */
export function ensureCapacity<T extends NumericArray>(array: T, length: number): T {
  if (length <= array.length) return array;
  const resized = new (array.constructor as new (length: number) => T)(Math.ceil(length * 1.4));
  resized.set(array);
  return resized;
}

/** `array`, or a copy of its first `length` elements if that frees at least half of it. */
export function trimArray<T extends NumericArray>(array: T, length: number): T {
  return 2 * length > array.length ? array : (array.slice(0, length) as T);
}

/**
 * A buffer for one query at a time. Allocating megabytes per query would trigger frequent major
 * garbage collections.
 */
export class ReusableBuffer<T extends NumericArray> {
  constructor(private array: T) {}

  /** Returns `length` zeroed elements, valid until the next call. */
  getZeroed(length: number): T {
    this.array = ensureCapacity(this.array, length);
    return this.array.subarray(0, length).fill(0) as T;
  }
}
