import { randomInt } from 'node:crypto';
import { isAlphabetic } from '../../../domain/cards/words.js';
import { trimArray, ensureCapacity } from '../../../common/typed-arrays.js';

const PREFIX_LENGTH = 4;
const LETTER_COUNT = 26;
const PREFIX_COUNT = LETTER_COUNT ** PREFIX_LENGTH;
const CODE_OF_A = 97;
/** Growing one table would stall the event loop while it rehashes millions of terms. */
const SHARD_BITS = 6;
const INITIAL_SHARD_SIZE = 16;

/** An open-addressing hash table of term ids, at most half full. */
interface Shard {
  ids: Uint32Array;
  count: number;
}

/**
 * Numbers terms from 1. A `Map` of strings would take about three times the memory, all of it on the
 * heap, and holds at most 2^24 entries.
 */
export class TermDictionary {
  /** Random, to prevent hash flooding by a crafted card. */
  private readonly seed = randomInt(2 ** 31);
  private shards = createShards();
  private termCount = 0;
  /** The UTF-16 code units of all terms. Term `id` is from `ends[id - 1]` to `ends[id]`. */
  private codeUnits = new Uint16Array(0);
  private ends = new Uint32Array(1);
  /**
   * Terms with one prefix form a circular linked list in insertion order. By prefix: the last id.
   */
  private lastByPrefix = new Uint32Array(PREFIX_COUNT);
  private nextWithPrefix = new Uint32Array(0);

  /** Returns 0 for an unknown term. */
  findId(term: string): number {
    const hash = this.hashTerm(term);
    const { ids } = this.getShard(hash);
    return ids[this.findBucket(ids, hash, term)] ?? 0;
  }

  /** Returns the term's id, which is new if the term is. */
  addTerm(term: string): number {
    const hash = this.hashTerm(term);
    const shard = this.getShard(hash);
    const bucket = this.findBucket(shard.ids, hash, term);
    const existingId = shard.ids[bucket];
    if (existingId) return existingId;

    const id = this.appendTerm(term);
    shard.ids[bucket] = id;
    if (2 * ++shard.count > shard.ids.length) this.growShard(shard);
    if (isAlphabetic(term)) this.addToPrefixList(term, id);
    return id;
  }

  /**
   * Empties the dictionary, and yields its terms in order of id. The caller may add each term again as
   * it is yielded, and no other: that reuses the arrays without overwriting a term that is yet to come.
   */
  *drainTerms(): Generator<string> {
    const { termCount } = this;
    this.termCount = 0;
    this.shards = createShards();
    this.lastByPrefix = new Uint32Array(PREFIX_COUNT);
    for (let id = 1; id <= termCount; id++) yield this.getTerm(id);

    this.codeUnits = trimArray(this.codeUnits, this.ends[this.termCount] ?? 0);
    this.ends = trimArray(this.ends, this.termCount + 1);
    this.nextWithPrefix = trimArray(this.nextWithPrefix, this.termCount + 1);
  }

  /** The first `maxCount` alphabetic terms that have the first four letters of `word`. */
  getTermsWithPrefix(word: string, maxCount: number): string[] {
    const last = this.lastByPrefix[getPrefixIndex(word)] ?? 0;
    const terms: string[] = [];
    for (let id = last; id > 0 && terms.length < maxCount;) {
      id = this.nextWithPrefix[id] ?? 0;
      terms.push(this.getTerm(id));
      if (id === last) break;
    }
    return terms;
  }

  private getTerm(id: number): string {
    const codeUnits = this.codeUnits.subarray(this.ends[id - 1], this.ends[id]);
    return Reflect.apply(String.fromCharCode, undefined, codeUnits) as string;
  }

  private appendTerm(term: string): number {
    const id = ++this.termCount;
    const start = this.ends[id - 1] ?? 0;
    this.codeUnits = ensureCapacity(this.codeUnits, start + term.length);
    for (let index = 0; index < term.length; index++)
      this.codeUnits[start + index] = term.charCodeAt(index);
    (this.ends = ensureCapacity(this.ends, id + 1))[id] = start + term.length;
    return id;
  }

  private addToPrefixList(term: string, id: number): void {
    const prefixIndex = getPrefixIndex(term);
    if (prefixIndex < 0) return;
    const next = (this.nextWithPrefix = ensureCapacity(this.nextWithPrefix, id + 1));
    const last = this.lastByPrefix[prefixIndex] || id;
    next[id] = next[last] ?? 0;
    next[last] = id;
    this.lastByPrefix[prefixIndex] = id;
  }

  /** The bucket that holds `term`, or else the empty one that it would take. */
  private findBucket(ids: Uint32Array, hash: number, term: string): number {
    const mask = ids.length - 1;
    let bucket = hash & mask;
    while (ids[bucket] && !this.isTerm(ids[bucket] ?? 0, term)) bucket = (bucket + 1) & mask;
    return bucket;
  }

  private isTerm(id: number, term: string): boolean {
    const start = this.ends[id - 1] ?? 0;
    if (this.ends[id] !== start + term.length) return false;
    for (let index = 0; index < term.length; index++)
      if (this.codeUnits[start + index] !== term.charCodeAt(index)) return false;
    return true;
  }

  private growShard(shard: Shard): void {
    const ids = new Uint32Array(2 * shard.ids.length);
    for (const id of shard.ids) {
      if (id === 0) continue;
      const term = this.getTerm(id);
      ids[this.findBucket(ids, this.hashTerm(term), term)] = id;
    }
    shard.ids = ids;
  }

  private getShard(hash: number): Shard {
    return this.shards[hash >>> (32 - SHARD_BITS)] as Shard;
  }

  private hashTerm(term: string): number {
    let hash = this.seed;
    for (let index = 0; index < term.length; index++) {
      hash = Math.imul(hash ^ term.charCodeAt(index), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return Math.imul(hash, 0x85ebca6b) ^ (hash >>> 13);
  }
}

function createShards(): Shard[] {
  return Array.from({ length: 2 ** SHARD_BITS }, () => ({
    ids: new Uint32Array(INITIAL_SHARD_SIZE),
    count: 0,
  }));
}

/** The first four letters as a number in base 26, or -1 if they are not all from a to z. */
function getPrefixIndex(word: string): number {
  let prefixIndex = 0;
  for (let index = 0; index < PREFIX_LENGTH; index++) {
    const letter = word.charCodeAt(index) - CODE_OF_A;
    if (!(letter >= 0 && letter < LETTER_COUNT)) return -1;
    prefixIndex = prefixIndex * LETTER_COUNT + letter;
  }
  return prefixIndex;
}
