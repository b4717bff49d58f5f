const TWO_BYTE_CHARACTER = /[\u0100-\uffff]/;

/** V8 stores a string with two bytes per character if any character is outside Latin-1. */
export function getStringBytes(text: string): number {
  return TWO_BYTE_CHARACTER.test(text) ? 2 * text.length : text.length;
}
