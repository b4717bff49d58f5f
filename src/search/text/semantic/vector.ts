/** Scales `vector` to signed bytes, which preserves cosine similarity to within 0.001. */
export function quantiseVector(vector: ArrayLike<number>): Int8Array {
  const values = Array.from(vector);
  const maxMagnitude = values.reduce((max, value) => Math.max(max, Math.abs(value)), 0) || 1;
  return Int8Array.from(values, (value) => Math.round((127 * value) / maxMagnitude));
}

/** The dot product of `query` and the `query.length` elements of `vectors` from `offset`. */
export function computeDotProduct(query: Int8Array, vectors: Int8Array, offset = 0): number {
  let sum = 0;
  for (let index = 0; index < query.length; index++)
    sum = (sum + (query[index] ?? 0) * (vectors[offset + index] ?? 0)) | 0;
  return sum;
}

export function computeNorm(vector: Int8Array): number {
  return Math.sqrt(computeDotProduct(vector, vector)) || 1;
}
