import { prefixLength8, encodeUtf8, type Bytes } from '../wire/bytes.js';

const MAX_STRING_BYTES = 255;
/** Reserved for a key suffix of up to `-99`. */
const PART_NUMBER_BYTES = 3;

/**
 * The `key=value` strings of DNS-SD (RFC 6763, 6). A value too long for one string is split across
 * `key-1`, `key-2` and so on, so that no client reads a prefix as the complete value.
 */
export function encodeAttributes(attributes: Record<string, string>): Bytes {
  return Object.entries(attributes)
    .filter(([, value]) => value !== '')
    .flatMap(([key, value]) => toStrings(key, encodeUtf8(value)))
    .map(prefixLength8)
    .join('');
}

/** Joins as many complete `items` as fit in one `key=a,b,c` string. */
export function joinWithinLimit(key: string, items: readonly string[]): string {
  const maxValueBytes = MAX_STRING_BYTES - `${key}=`.length;
  const list = items.slice(0, maxValueBytes).join(',');
  return list.length <= maxValueBytes ? list : list.slice(0, list.lastIndexOf(',', maxValueBytes));
}

function toStrings(key: string, value: Bytes): Bytes[] {
  const maxValueBytes = MAX_STRING_BYTES - `${key}=`.length;
  if (value.length <= maxValueBytes) return [`${key}=${value}`];
  const partBytes = maxValueBytes - PART_NUMBER_BYTES;
  return Array.from(
    { length: Math.ceil(value.length / partBytes) },
    (_, partIndex) =>
      `${key}-${partIndex + 1}=${value.slice(partIndex * partBytes, (partIndex + 1) * partBytes)}`,
  );
}
