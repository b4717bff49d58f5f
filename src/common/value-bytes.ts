/** V8's layout on a 64-bit machine, without pointer compression. */
export const V8_BYTES = { string: 24, object: 24, array: 48, slot: 8 };

/** A character that JSON escapes, or that makes V8 store the string with two bytes per character. */
const WIDE_OR_ESCAPED = /[^ !#-[\]-~]/;

/** `value` is JSON. Objects share property names, so only those over 32 characters are counted. */
export function estimateValueBytes(value: unknown): number {
  if (typeof value === 'string') return estimateStringBytes(value);
  if (typeof value !== 'object' || value === null) return 0;
  if (Array.isArray(value)) {
    let bytes = V8_BYTES.array;
    for (const item of value) bytes += V8_BYTES.slot + estimateValueBytes(item);
    return bytes;
  }
  let bytes = V8_BYTES.object;
  // `Object.entries` would allocate an array for each member.
  for (const name in value) {
    const member = (value as Record<string, unknown>)[name];
    if (member === undefined) continue;
    bytes += V8_BYTES.slot + estimateValueBytes(member) + (name.length > 32 ? name.length : 0);
  }
  return bytes;
}

function estimateStringBytes(text: string): number {
  return (
    V8_BYTES.string + (WIDE_OR_ESCAPED.test(text) ? 2 * JSON.stringify(text).length : text.length)
  );
}
