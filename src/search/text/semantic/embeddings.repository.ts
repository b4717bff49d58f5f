import { CURRENT_TIME_BOUNDS } from '../../../platform/cluster/clock.js';
import type { Database } from '../../../platform/database/database.js';
import type { Statement } from '../../../platform/database/sql.js';

/** A claim without a vector expires after this interval: its replica is assumed to have crashed. */
const CLAIM_TTL = '30 seconds';
const TOUCH_INTERVAL = '7 days';
const RETENTION_PERIOD = '30 days';
const PRUNE_BATCH_SIZE = 10_000;

/** True for a row that was written before the clock stepped back. */
const IS_FUTURE_DATED = `embeddings."touchedAt" > clock_timestamp() + interval '1 second'`;

const READ: Statement = {
  name: 'read-embeddings',
  text: `
    SELECT "textDigest", vector FROM embeddings
    WHERE model = $1 AND "textDigest" = ANY ($2) AND vector IS NOT NULL`,
};
/** Rows are locked in digest order, so that concurrent claims cannot deadlock. */
const CLAIM: Statement = {
  name: 'claim-embeddings',
  text: `
    INSERT INTO embeddings (model, "textDigest")
    SELECT $1, digest FROM unnest($2::text[]) AS digest ORDER BY digest
    ON CONFLICT (model, "textDigest") DO UPDATE SET "touchedAt" = now()
    WHERE embeddings.vector IS NULL
      AND (embeddings."touchedAt" < now() - interval '${CLAIM_TTL}' OR ${IS_FUTURE_DATED})
    RETURNING "textDigest"`,
};
const WRITE: Statement = {
  name: 'write-embeddings',
  text: `
    INSERT INTO embeddings (model, "textDigest", vector)
    SELECT $1, * FROM unnest($2::text[], $3::bytea[]) ORDER BY 2
    ON CONFLICT (model, "textDigest") DO UPDATE SET vector = excluded.vector`,
};
const TOUCH: Statement = {
  text: `
    UPDATE embeddings SET "touchedAt" = now()
    WHERE model = $1 AND "textDigest" = ANY ($2) AND "touchedAt" < now() - interval '${TOUCH_INTERVAL}'`,
};
const RESET_FUTURE_DATED: Statement = {
  text: `UPDATE embeddings SET "touchedAt" = now() WHERE ${IS_FUTURE_DATED}`,
};
const PRUNE: Statement = {
  text: `
    DELETE FROM embeddings WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM embeddings
      WHERE "touchedAt" < (SELECT earliest FROM (${CURRENT_TIME_BOUNDS}) AS bounds) - interval '${RETENTION_PERIOD}'
      LIMIT ${PRUNE_BATCH_SIZE}
    ))
    RETURNING 1`,
};

/** One model's vectors, by the digest of their text. Replicas share the work by claiming texts. */
export class EmbeddingsRepository {
  constructor(
    private readonly database: Database,
    private readonly model: string,
  ) {}

  async read(digests: string[]): Promise<Map<string, Int8Array>> {
    const rows = await this.database.query<{ textDigest: string; vector: Buffer }>(READ, [
      this.model,
      digests,
    ]);
    return new Map(rows.map(({ textDigest, vector }) => [textDigest, new Int8Array(vector)]));
  }

  /** Returns the subset of `digests` that this replica claimed and must embed. */
  async claim(digests: string[]): Promise<string[]> {
    const rows = await this.database.query<{ textDigest: string }>(CLAIM, [this.model, digests]);
    return rows.map(({ textDigest }) => textDigest);
  }

  async release(digests: string[]): Promise<void> {
    const where = { model: this.model, textDigest: { in: digests }, vector: null };
    await this.database.orm(({ embedding }) => embedding.deleteMany({ where }));
  }

  async write(digests: string[], vectors: Int8Array[]): Promise<void> {
    const bytes = vectors.map((vector) => Buffer.from(vector));
    await this.database.query(WRITE, [this.model, digests, bytes]);
  }

  /** Keeps the vectors of these texts from being pruned. */
  async touch(digests: string[]): Promise<void> {
    await this.database.query(TOUCH, [this.model, digests]);
  }

  /** Deletes the vectors of all models that no replica has used for `RETENTION_PERIOD`. */
  async prune(): Promise<void> {
    await this.database.query(RESET_FUTURE_DATED);
    let deletedCount = PRUNE_BATCH_SIZE;
    while (deletedCount === PRUNE_BATCH_SIZE)
      deletedCount = (await this.database.query(PRUNE)).length;
  }
}
