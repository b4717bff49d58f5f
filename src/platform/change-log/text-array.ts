const TEXT_TYPE_OID = 25;
const INT32_BYTES = 4;
const NULL_LENGTH = -1;

/**
 * Encodes a `text[]` parameter in Postgres's binary format, in which neither side has to escape or
 * unescape the elements. `pg` sends a `Buffer` as a binary parameter.
 */
export function encodeTextArray(elements: readonly (string | null)[]): Buffer {
  // The dimension count, a flag for nulls, the element type, the length and the lower bound.
  const header = [1, 1, TEXT_TYPE_OID, elements.length, 1];
  let byteCount = INT32_BYTES * (header.length + elements.length);
  for (const element of elements) if (element !== null) byteCount += Buffer.byteLength(element);

  const buffer = Buffer.allocUnsafe(byteCount);
  let offset = 0;
  for (const value of header) offset = buffer.writeInt32BE(value, offset);
  for (const element of elements) {
    const length = element === null ? NULL_LENGTH : buffer.write(element, offset + INT32_BYTES);
    offset = buffer.writeInt32BE(length, offset) + Math.max(length, 0);
  }
  return buffer;
}
