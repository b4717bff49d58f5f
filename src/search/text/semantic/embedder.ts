/** Computes embedding vectors for texts. */
export interface Embedder {
  /** The storage key of the model, which separates its vectors from those of other models. */
  readonly name: string;
  /** Resolves once the model is ready for `embed`. */
  start(): Promise<void>;
  /** One vector for each text, in order. */
  embed(texts: string[]): Promise<Int8Array[]>;
  stop(): Promise<void>;
}

/** The model is missing or unavailable. The message is for the operator's log. */
export class EmbedderError extends Error {
  override readonly name = 'EmbedderError';
}

/** The model rejected the texts of one request, for example as too long. Others may succeed. */
export class RejectedInputError extends EmbedderError {}
