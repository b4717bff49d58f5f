import { request, type IncomingMessage, type RequestOptions } from 'node:http';
import { text } from 'node:stream/consumers';
import { RollcallError } from './errors.js';

/**
 * Resolves when the response headers arrive. Redirects are not followed, because they could leak
 * credentials. `fetch` is not used, because loading it adds 100 ms to every CLI command.
 */
export async function sendRequest(
  url: string,
  options: RequestOptions,
  body?: string,
): Promise<IncomingMessage> {
  const createRequest = /^https/i.test(url) ? (await import('node:https')).request : request;
  return new Promise((resolve, reject) => {
    createRequest(url, options, resolve).on('error', reject).end(body);
  });
}

export async function readJson<ResponseBody>(
  response: IncomingMessage,
  url: string,
): Promise<ResponseBody> {
  if (response.statusCode !== 204) assertMediaType(response, url, 'json');
  const body = await text(response);
  return (response.statusCode === 204 ? undefined : JSON.parse(body)) as ResponseBody;
}

export function assertMediaType(response: IncomingMessage, url: string, type: string): void {
  if (response.headers['content-type']?.includes(type)) return;
  response.destroy();
  const message = `The response from ${url} does not have the content type ${type}. Check ROLLCALL_URL.`;
  throw new RollcallError('unexpected_reply', message);
}
