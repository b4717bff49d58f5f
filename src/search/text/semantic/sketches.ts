import { ensureCapacity } from '../../../common/typed-arrays.js';

const MAX_WORDS = 12;

/** The sign bits of the first components of `vector`. Hamming distance approximates the angle. */
export function computeSketch(vector: Int8Array): Uint32Array {
  return Uint32Array.from(
    { length: Math.min(MAX_WORDS, Math.ceil(vector.length / 32)) },
    (_, word) => {
      let signs = 0;
      for (let bit = 0; bit < 32; bit++) if ((vector[word * 32 + bit] ?? 0) > 0) signs |= 1 << bit;
      return signs;
    },
  );
}

/** The sketches of every card in one array, since a query reads them all. */
export class Sketches {
  private words = new Uint32Array(0);
  private usedLength = 0;
  /** By slot. */
  private starts = new Uint32Array(0);
  private lengths = new Uint32Array(0);

  has(slot: number): boolean {
    return (this.lengths[slot] ?? 0) > 0;
  }

  set(slot: number, vectors: Int8Array[]): void {
    const sketches = vectors.map(computeSketch);
    const length = sketches.reduce((sum, sketch) => sum + sketch.length, 0);
    if (this.usedLength + length > this.words.length) this.reallocate(length);
    (this.starts = ensureCapacity(this.starts, slot + 1))[slot] = this.usedLength;
    (this.lengths = ensureCapacity(this.lengths, slot + 1))[slot] = length;
    for (const sketch of sketches) {
      this.words.set(sketch, this.usedLength);
      this.usedLength += sketch.length;
    }
  }

  remove(slot: number): void {
    this.lengths[slot] = 0;
  }

  /** The minimum Hamming distance between `query` and the sketches of the card in `slot`. */
  getDistance(query: Uint32Array, slot: number): number {
    const { words } = this;
    const start = this.starts[slot] ?? 0;
    const end = start + (this.lengths[slot] ?? 0);
    let minDistance = 32 * MAX_WORDS;
    for (let offset = start; offset < end; offset += query.length) {
      // SWAR popcount: per-byte counts accumulate in `counts`, and are summed once per sketch.
      let counts = 0;
      for (let index = 0; index < query.length; index++) {
        const bits = (query[index] as number) ^ (words[offset + index] as number);
        const pairs = (bits - ((bits >>> 1) & 0x55555555)) | 0;
        const nibbles = ((pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)) | 0;
        counts = (counts + ((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f)) | 0;
      }
      const halves = (counts & 0x00ff00ff) + ((counts >>> 8) & 0x00ff00ff);
      minDistance = Math.min(minDistance, (halves & 0xffff) + (halves >>> 16));
    }
    return minDistance;
  }

  /** Copies the live sketches to a new array with capacity for `additionalLength` more words. */
  private reallocate(additionalLength: number): void {
    const liveLength = this.lengths.reduce((sum, length) => sum + length, 0);
    const words = ensureCapacity(new Uint32Array(0), liveLength + additionalLength);
    this.usedLength = 0;
    this.lengths.forEach((length, slot) => {
      const start = this.starts[slot] ?? 0;
      words.set(this.words.subarray(start, start + length), this.usedLength);
      this.starts[slot] = this.usedLength;
      this.usedLength += length;
    });
    this.words = words;
  }
}
