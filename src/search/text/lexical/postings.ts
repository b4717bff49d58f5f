import { forEachYielding } from '../../../common/time-slice.js';
import { trimArray, ensureCapacity } from '../../../common/typed-arrays.js';
import { TermDictionary } from './term-dictionary.js';

/** A longer list has a typed array of its own, whose fixed cost is then small beside its postings. */
const MAX_POOLED_LENGTH = 64;

const EMPTY_LIST = new Uint32Array(0);

/** A list of 32-bit numbers for each term. Nearly all of it is in typed arrays, outside the heap. */
export class Postings {
  private readonly dictionary = new TermDictionary();
  /** By term id. */
  private lengths = new Uint32Array(0);
  /** By term id: the list's offset in `pool` or, if it is long, its index in `longLists`. */
  private offsets = new Uint32Array(0);
  /** Each short list has a block whose size is a power of two. */
  private pool = new Uint32Array(0);
  /** Offset 0 is unused, so that it can end a free list. */
  private poolLength = 1;
  /** By block size: the first free block, whose first element is the offset of the next. */
  private readonly freeBlocks = new Uint32Array(MAX_POOLED_LENGTH + 1);
  private longLists: Uint32Array[] = [];

  /** The result is valid until the next call of `append`. */
  get(term: string): Uint32Array {
    const id = this.dictionary.findId(term);
    return id === 0 ? EMPTY_LIST : this.getList(id, this.pool, this.longLists);
  }

  /**
   * Replaces each posting with the result of `update`, and removes it if that is undefined. It works in
   * place, since a second dictionary might not fit in memory. Requires exclusive access.
   */
  async rewrite(update: (posting: number) => number | undefined): Promise<void> {
    const { pool, longLists } = this;
    this.pool = new Uint32Array(0);
    this.poolLength = 1;
    this.freeBlocks.fill(0);
    this.longLists = [];

    let [oldId, termCount] = [0, 0];
    await forEachYielding(this.dictionary.drainTerms(), (term) => {
      const list = this.getList(++oldId, pool, longLists);
      this.lengths[oldId] = 0;
      let id = 0;
      for (const posting of list) {
        const updated = update(posting);
        if (updated === undefined) continue;
        termCount = id ||= this.dictionary.addTerm(term);
        this.append(id, updated);
      }
    });
    this.lengths = trimArray(this.lengths, termCount + 1);
    this.offsets = trimArray(this.offsets, termCount + 1);
  }

  /** The first `maxCount` alphabetic terms that share the four-letter prefix of `word`. */
  getTermsWithPrefix(word: string, maxCount: number): string[] {
    return this.dictionary.getTermsWithPrefix(word, maxCount);
  }

  /** Returns the id of `term` for `append`, which is valid until the next call of `rewrite`. */
  addTerm(term: string): number {
    const id = this.dictionary.addTerm(term);
    this.lengths = ensureCapacity(this.lengths, id + 1);
    this.offsets = ensureCapacity(this.offsets, id + 1);
    return id;
  }

  append(id: number, posting: number): void {
    const length = this.lengths[id] ?? 0;
    const isBlockFull = length <= MAX_POOLED_LENGTH && (length & (length - 1)) === 0;
    if (isBlockFull) this.offsets[id] = this.growList(this.offsets[id] ?? 0, length);

    const offset = this.offsets[id] ?? 0;
    if (length < MAX_POOLED_LENGTH) {
      this.pool[offset + length] = posting;
    } else {
      const list = ensureCapacity(this.longLists[offset] as Uint32Array, length + 1);
      list[length] = posting;
      this.longLists[offset] = list;
    }
    this.lengths[id] = length + 1;
  }

  private getList(id: number, pool: Uint32Array, longLists: Uint32Array[]): Uint32Array {
    const [length = 0, offset = 0] = [this.lengths[id], this.offsets[id]];
    return length > MAX_POOLED_LENGTH
      ? (longLists[offset] as Uint32Array).subarray(0, length)
      : pool.subarray(offset, offset + length);
  }

  /** Moves a list out of its full block, and returns its new entry in `offsets`. */
  private growList(offset: number, length: number): number {
    if (length === 0) return this.allocateBlock(1);
    let newOffset: number;
    if (length === MAX_POOLED_LENGTH) {
      newOffset = this.longLists.push(this.pool.slice(offset, offset + length)) - 1;
    } else {
      newOffset = this.allocateBlock(2 * length);
      this.pool.copyWithin(newOffset, offset, offset + length);
    }
    this.pool[offset] = this.freeBlocks[length] ?? 0;
    this.freeBlocks[length] = offset;
    return newOffset;
  }

  private allocateBlock(size: number): number {
    const freeOffset = this.freeBlocks[size] ?? 0;
    if (freeOffset > 0) {
      this.freeBlocks[size] = this.pool[freeOffset] ?? 0;
      return freeOffset;
    }
    this.poolLength += size;
    this.pool = ensureCapacity(this.pool, this.poolLength);
    return this.poolLength - size;
  }
}
