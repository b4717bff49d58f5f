import { hash } from 'node:crypto';
import type { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';

const JSON_MEDIA_TYPE = 'application/json';

/**
 * A JSON response body and its ETag. The ETag depends only on `content`, so all replicas compute
 * the same.
 */
export interface EtagBody<Content = string> {
  content: Content;
  etag: string;
  /** The size of `content` in UTF-8, if it is known. */
  byteLength?: number;
}

export function withEtag(content: string, digest?: string): EtagBody {
  return { content, etag: digest ? `"${digest}"` : computeEtag(content) };
}

/** Appends `suffix` to a body without hashing or copying its `content`. */
export function appendToBody({ content, etag }: EtagBody, suffix: string): EtagBody {
  const byteLength = Buffer.byteLength(content) + Buffer.byteLength(suffix);
  return { content: content + suffix, etag: computeEtag(etag + suffix), byteLength };
}

function computeEtag(content: string): string {
  return `"${hash('sha256', content, 'base64url').slice(0, 22)}"`;
}

export function sendWithEtag(
  request: FastifyRequest,
  reply: FastifyReply,
  { content, etag }: EtagBody<string | Readable>,
  mediaType = JSON_MEDIA_TYPE,
): void {
  const { status, headers } = getResponseHead(request, etag, mediaType);
  reply
    .status(status)
    .headers(headers)
    .send(status === 200 ? content : undefined);
}

/** Like `sendWithEtag`, without Fastify's `onSend` hooks and its passes over `content`. */
export function sendRawWithEtag(
  request: FastifyRequest,
  reply: FastifyReply,
  { content, etag, byteLength }: Required<EtagBody>,
): void {
  const { status, headers } = getResponseHead(request, etag, JSON_MEDIA_TYPE);
  if (status === 200) headers['content-length'] = String(byteLength);
  const { raw } = reply.hijack();
  raw.writeHead(status, Object.assign(headers, reply.getHeaders() as object));
  // ASCII text needs no encoding. Node omits the body of a 304 response.
  raw.end(content, byteLength === content.length ? 'latin1' : 'utf8');
}

function getResponseHead(
  request: FastifyRequest,
  etag: string,
  mediaType: string,
): { status: number; headers: Record<string, string> } {
  const headers: Record<string, string> = { etag, 'cache-control': 'private, no-cache' };
  const ifNoneMatch = request.headers['if-none-match'];
  if (ifNoneMatch === '*' || ifNoneMatch?.includes(etag)) return { status: 304, headers };
  headers['content-type'] = `${mediaType}; charset=utf-8`;
  headers['x-content-type-options'] = 'nosniff';
  return { status: 200, headers };
}
