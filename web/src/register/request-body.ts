/** Matches a byte order mark, and a `---` that is preceded only by comments and directives. */
const DOCUMENT_START = /^\uFEFF?(?:(?: *(?:[#%].*)?\n)*---(?=\s))?/;

/** Builds the `POST /agents` body. `input` is a URL, or a card in JSON or YAML. */
export function buildRequestBody(input: string, formValues: Record<string, string>): string {
  const source = input.trim();
  const options = Object.entries(formValues).filter(([, value]) => value !== '');
  if (/^https?:\/\/\S+$/i.test(source))
    return JSON.stringify({ cardUrl: source, ...Object.fromEntries(options) });
  // YAML is not trimmed, because its first line must keep its indentation.
  if (options.length === 0) return input;

  // The card text is embedded unchanged, because reserialising it could invalidate its signature.
  const members = options.map(([name, value]) => `"${name}": ${JSON.stringify(value)}`);
  if (source.startsWith('{'))
    return isJson(source) ? `{${members.join(', ')}, "card": ${source}}` : source;
  const yaml = input.replace(DOCUMENT_START, '').replaceAll('\n', '\n  ');
  return `${members.join('\n')}\ncard:\n  ${yaml}`;
}

/** Invalid JSON is sent unwrapped, so that the registry's error has the correct line number. */
function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
