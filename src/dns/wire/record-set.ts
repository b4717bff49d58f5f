import { deduplicate } from '../../common/collections.js';
import type { Bytes } from './bytes.js';
import { QUESTION_NAME, type DnsRecord } from './record.js';

/** Complete records, concatenated. */
export interface EncodedRecords {
  bytes: Bytes;
  count: number;
}

/** The records that answer one question, encoded once. Each selection rotates their order. */
export class RecordSet {
  readonly count: number;
  readonly byteLength: number;
  /** The address records of the target hosts. */
  readonly glue: readonly Bytes[];
  private readonly rings: RecordRing[];

  constructor(records: readonly DnsRecord[]) {
    const byRank = Map.groupBy(records, ({ rank }) => rank);
    this.rings = [...byRank]
      .sort(([a], [b]) => a - b)
      .map(([, rankRecords]) => new RecordRing(rankRecords));
    this.count = records.length;
    this.byteLength = this.rings.reduce((total, ring) => total + ring.bytes.length, 0);
    this.glue = deduplicate(records.map(({ glue }) => glue)).filter((glue) => glue !== undefined);
  }

  /** Selects as many records as fit in `maxBytes`, in ascending order of rank. */
  selectRecords(maxBytes: number): EncodedRecords {
    let bytes = '';
    let count = 0;
    for (const ring of this.rings) {
      const selected = ring.selectRecords(maxBytes - bytes.length);
      bytes += selected.bytes;
      count += selected.count;
      if (selected.count < ring.count) break;
    }
    return { bytes, count };
  }
}

/**
 * The records of one rank, shuffled once. Each selection starts at a random index and wraps around.
 */
class RecordRing {
  readonly bytes: Bytes;
  readonly count: number;
  /** The start offset of each record, followed by the total length. */
  private readonly offsets = [0];
  /** Undefined if all weights are equal. */
  private readonly cumulativeWeights?: number[];

  constructor(records: DnsRecord[]) {
    shuffleInPlace(records);
    const encoded = records.map(({ bytes }) => QUESTION_NAME + bytes);
    let [end, total] = [0, 0];
    for (const { length } of encoded) this.offsets.push((end += length));
    if (records.some(({ weight }) => weight !== records[0]?.weight))
      this.cumulativeWeights = records.map(({ weight }) => (total += weight));
    this.bytes = encoded.join('');
    this.count = records.length;
  }

  selectRecords(maxBytes: number): EncodedRecords {
    const startIndex = this.pickStartIndex();
    const start = this.getOffset(startIndex);
    let count = this.bytes.length <= maxBytes ? this.count : 0;
    while (count < this.count && this.getOffset(startIndex + count + 1) - start <= maxBytes)
      count++;
    const end = this.getOffset(startIndex + count);
    const wrapped = this.bytes.slice(0, Math.max(0, end - this.bytes.length));
    return { bytes: this.bytes.slice(start, end) + wrapped, count };
  }

  /** A weighted random choice, for clients that use only the first record. */
  private pickStartIndex(): number {
    if (!this.cumulativeWeights) return getRandomInt(this.count);
    const randomWeight = getRandomInt(this.cumulativeWeights.at(-1) as number);
    return this.cumulativeWeights.findIndex((total) => total > randomWeight);
  }

  /** An `index` above `count` wraps around, as if `bytes` were repeated. */
  private getOffset(index: number): number {
    if (index > this.count) return this.bytes.length + this.getOffset(index - this.count);
    return this.offsets[index] as number;
  }
}

function shuffleInPlace<T>(items: T[]): void {
  for (let lastIndex = items.length - 1; lastIndex > 0; lastIndex--) {
    const index = getRandomInt(lastIndex + 1);
    [items[lastIndex], items[index]] = [items[index] as T, items[lastIndex] as T];
  }
}

function getRandomInt(limit: number): number {
  return Math.floor(Math.random() * limit);
}
