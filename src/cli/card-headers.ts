import { readFile } from 'node:fs/promises';
import { OperatorError } from '../common/operator-error.js';
import { getErrorMessage } from '../common/problem.js';

const HEADER_LINE = /^([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)$/;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 20;

/** Header names are in lower case. */
export type CardHeaders = Record<string, string>;

/** Reads ROLLCALL_CARD_HEADERS, and then the file at `path`, whose headers take precedence. */
export async function readCardHeaders(path?: string): Promise<CardHeaders> {
  const fileText = !path
    ? ''
    : await readFile(path, 'utf8').catch((error: unknown) => {
        throw new OperatorError(`Cannot read --header-file: ${getErrorMessage(error)}.`);
      });
  return {
    ...parseHeaderLines(process.env.ROLLCALL_CARD_HEADERS ?? '', 'ROLLCALL_CARD_HEADERS'),
    ...parseHeaderLines(fileText, '--header-file'),
  };
}

/** An error message has the line number and not the line, which may be a secret. */
export function parseHeaderLines(text: string, sourceName: string): CardHeaders {
  const entries = text.split('\n').flatMap((line, index): [string, string][] => {
    if (line.trim() === '') return [];
    const [, name, value] = HEADER_LINE.exec(line.trim()) ?? [];
    if (name && value) return [[name.toLowerCase(), value]];
    throw new OperatorError(
      `Line ${index + 1} of ${sourceName} must be "Name: value", in printable ASCII.`,
    );
  });
  return Object.fromEntries(entries);
}

/**
 * Sends `secretHeaders` only until a redirect leaves the origin of `url`. `fetch` alone would
 * forward every header except Authorization and Cookie.
 */
export async function fetchWithSecretHeaders(
  url: URL,
  options: { headers: CardHeaders; signal: AbortSignal },
  secretHeaders: CardHeaders,
): Promise<Response> {
  const headers = { ...options.headers, ...secretHeaders };
  let currentUrl = url;
  for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
    const response = await fetch(currentUrl, { ...options, headers, redirect: 'manual' });
    const location = response.headers.get('location');
    if (!location || !REDIRECT_STATUSES.has(response.status)) return response;
    await response.body?.cancel();
    currentUrl = new URL(location, currentUrl);
    if (!/^https?:$/.test(currentUrl.protocol)) throw new Error('a redirect is not to an http URL');
    if (currentUrl.origin !== url.origin) return fetch(currentUrl, options);
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}
