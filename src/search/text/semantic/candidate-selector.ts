import { TopK } from '../../../common/top-k.js';
import { ReusableBuffer } from '../../../common/typed-arrays.js';
import { computeSketch, type Sketches } from './sketches.js';

const SKETCH_CANDIDATE_COUNT = 600;
const LEXICAL_CANDIDATE_COUNT = 300;

const distanceBuffer = new ReusableBuffer(new Uint16Array(0));

/**
 * Selects the candidates for exact cosine scoring: the top-k by sketch distance and by lexical
 * score.
 */
export class CandidateSelector {
  private readonly querySketch: Uint32Array;
  private readonly distances: Uint16Array;
  private readonly topBySketch = new TopK<number>(
    SKETCH_CANDIDATE_COUNT,
    (a, b) => (this.distances[a] ?? 0) - (this.distances[b] ?? 0),
  );
  private readonly topByLexicalScore = new TopK<number>(
    LEXICAL_CANDIDATE_COUNT,
    (a, b) => (this.lexicalScores[b] ?? 0) - (this.lexicalScores[a] ?? 0),
  );

  constructor(
    private readonly sketches: Sketches,
    queryVector: Int8Array,
    private readonly lexicalScores: Float32Array,
  ) {
    this.querySketch = computeSketch(queryVector);
    this.distances = distanceBuffer.getZeroed(lexicalScores.length);
  }

  add(slot: number): void {
    this.distances[slot] = this.sketches.getDistance(this.querySketch, slot);
    this.topBySketch.add(slot);
    if (this.lexicalScores[slot]) this.topByLexicalScore.add(slot);
  }

  getSlots(): Set<number> {
    return new Set([...this.topBySketch.toSorted(), ...this.topByLexicalScore.toSorted()]);
  }
}
