const REDACTED = 'REDACTED';
/** A normalised URL contains none of the excluded characters. */
const TOKEN = /[^\s"<>]+/g;
const USER_INFO = /:\/\/[^/?#]*@/g;

/** Replaces the user info, query values and fragment of each URL in `text`. */
export function redactUrls(text: string): string {
  if (!/[?#@]/.test(text)) return text;
  return text.replace(TOKEN, (token) => (isUrl(token) ? redactUrl(token) : token));
}

/** Returns a copy of the JSON value `value`, with `redactUrls` applied to each string in it. */
export function redactUrlsInJson(value: unknown): unknown {
  if (typeof value === 'string') return redactUrls(value);
  if (Array.isArray(value)) return value.map(redactUrlsInJson);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, member]) => [name, redactUrlsInJson(member)]),
  );
}

/** True for an absolute URL, and for a relative one with a query such as `/a2a?key=1`. */
function isUrl(token: string): boolean {
  const queryIndex = token.indexOf('?');
  return token.includes('://') || (queryIndex >= 0 && token.includes('=', queryIndex));
}

function redactUrl(url: string): string {
  const [beforeFragment, fragment] = splitOnce(url, '#');
  const [base, query] = splitOnce(beforeFragment, '?');
  return (
    base.replace(USER_INFO, `://${REDACTED}@`) +
    (query ? `?${query.split('&').map(redactParameter).join('&')}` : '') +
    (fragment ? `#${REDACTED}` : '')
  );
}

/** A parameter without a value may itself be the secret, and may end in base64 padding. */
function redactParameter(parameter: string): string {
  const [name, value] = splitOnce(parameter, '=');
  return /[^=]/.test(value) ? `${name}=${REDACTED}` : REDACTED;
}

function splitOnce(text: string, separator: string): [string, string] {
  const index = text.indexOf(separator);
  return index < 0 ? [text, ''] : [text.slice(0, index), text.slice(index + 1)];
}
