// Parses the ARD Filter Path Profile (§5.3.1): the JSONPath queries of RFC 9535 whose segments each
// have one name selector or one wildcard selector.

export const WILDCARD = Symbol('wildcard');
export type Selector = string | typeof WILDCARD;

const BLANK = String.raw`[ \t\n\r]*`;
const SHORTHAND = String.raw`[A-Za-z_\u{80}-\u{10FFFF}][\w\u{80}-\u{10FFFF}]*`;
const STRING = String.raw`'(?:[^'\\]|\\[^"])*'|"(?:[^"\\]|\\.)*"`;
const SEGMENT = new RegExp(
  String.raw`${BLANK}(?:\.(\*|${SHORTHAND})|\[${BLANK}(\*|${STRING})${BLANK}\])`,
  'guy',
);

/** Returns one selector for each segment, or undefined if `key` is not in the profile. */
export function parsePathKey(key: string): Selector[] | undefined {
  const segments = [...key.slice(1).matchAll(SEGMENT)];
  if (`$${segments.map(([segment]) => segment).join('')}` !== key) return undefined;
  const selectors = segments.map(([, shorthand, bracketed = '']) => {
    if ((shorthand ?? bracketed) === '*') return WILDCARD;
    return shorthand ?? parseStringLiteral(bracketed);
  });
  return selectors.every((selector) => selector !== undefined) ? selectors : undefined;
}

/** The escape sequences are those of JSON, except for the quotes. */
function parseStringLiteral(literal: string): string | undefined {
  const json = literal.startsWith('"')
    ? literal
    : `"${literal.slice(1, -1).replace(/\\.|"/gs, toJsonEscape)}"`;
  try {
    const name = JSON.parse(json) as string;
    return name.isWellFormed() ? name : undefined;
  } catch {
    return undefined;
  }
}

function toJsonEscape(sequence: string): string {
  if (sequence === '"') return '\\"';
  return sequence === "\\'" ? "'" : sequence;
}
