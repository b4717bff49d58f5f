import { z } from 'zod';
import { parseJson } from '../../../domain/cards/document.js';
import { getErrorMessage } from '../../../common/problem.js';
import type { OutboundClient } from '../../../platform/outbound/outbound-client.js';
import { EmbedderError, RejectedInputError, type Embedder } from './embedder.js';
import { quantiseVector } from './vector.js';

/** The default maximum batch size of common self-hosted servers. */
const MAX_TEXTS_PER_REQUEST = 32;
const MAX_DIMENSIONS = 8192;
const MAX_RESPONSE_BYTES = 8 * 1024 * 1024;
const TIMEOUT_MS = 20_000;
/** Providers reject an input that is too long, or that a filter blocks, with one of these. */
const REJECTED_INPUT_STATUSES = new Set([400, 413, 422]);

const responseSchema = z.object({
  data: z.array(
    z.object({
      index: z.int().optional(),
      embedding: z.array(z.number()).min(1).max(MAX_DIMENSIONS),
    }),
  ),
});

/** A client for an OpenAI-compatible embeddings API. */
export class EndpointEmbedder implements Embedder {
  readonly name: string;

  constructor(
    private readonly outbound: OutboundClient,
    private readonly url: URL,
    private readonly model: string,
    private readonly key?: string,
  ) {
    this.name = `${model} at ${url.origin}${url.pathname}`;
  }

  async start(): Promise<void> {}

  async embed(texts: string[]): Promise<Int8Array[]> {
    const vectors: Int8Array[] = [];
    try {
      for (let offset = 0; offset < texts.length; offset += MAX_TEXTS_PER_REQUEST)
        vectors.push(
          ...(await this.requestEmbeddings(texts.slice(offset, offset + MAX_TEXTS_PER_REQUEST))),
        );
    } catch (error) {
      const ErrorType = error instanceof RejectedInputError ? RejectedInputError : EmbedderError;
      throw new ErrorType(`The endpoint in ROLLCALL_EMBEDDINGS failed: ${getErrorMessage(error)}`);
    }
    return vectors;
  }

  async stop(): Promise<void> {}

  private async requestEmbeddings(input: string[]): Promise<Int8Array[]> {
    const { status, body } = await this.outbound.request({
      url: this.url,
      body: JSON.stringify({ model: this.model, input, encoding_format: 'float' }),
      headers: {
        'content-type': 'application/json',
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      timeoutMs: TIMEOUT_MS,
      maxBytes: MAX_RESPONSE_BYTES,
    });
    if (status !== 200) {
      const ErrorType = REJECTED_INPUT_STATUSES.has(status) ? RejectedInputError : Error;
      throw new ErrorType(
        `HTTP ${status}. Check the URL, ROLLCALL_EMBEDDINGS_MODEL and ROLLCALL_EMBEDDINGS_KEY.`,
      );
    }
    const data = responseSchema.safeParse(parseJson(body.toString())).data?.data;
    if (data?.length !== input.length)
      throw new Error(
        `the response does not contain one valid embedding for each of ${input.length} texts.`,
      );
    return data
      .sort((a, b) => (a.index ?? 0) - (b.index ?? 0))
      .map(({ embedding }) => quantiseVector(embedding));
  }
}
