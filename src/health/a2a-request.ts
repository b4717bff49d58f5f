import type { A2aBinding } from '../domain/cards/card.js';
import { appendPath } from '../domain/cards/urls.js';
import type { OutboundRequest } from '../platform/outbound/outbound-request.js';

/** A2A has no health method. GetTask with an unknown id is equivalent, and has no side effects. */
export interface TaskQuery {
  binding: A2aBinding;
  url: URL;
  version: string;
  tenant: string;
  /** Also the id of a JSON-RPC request. */
  taskId: string;
}

export function buildTaskRequest({
  binding,
  url,
  version,
  tenant,
  taskId,
}: TaskQuery): Pick<OutboundRequest, 'url' | 'headers' | 'body'> {
  const isLegacy = isLegacyVersion(version);
  // `a2a-version` was added in 1.0. Its absence means 0.3, and servers reject an explicit "0.2".
  const headers = { accept: 'application/json', ...(!isLegacy && { 'a2a-version': version }) };
  switch (binding) {
    case 'JSONRPC':
      return {
        url,
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify({
          jsonrpc: '2.0',
          id: taskId,
          method: isLegacy ? 'tasks/get' : 'GetTask',
          params: { id: taskId, tenant: tenant || undefined },
        }),
      };
    case 'HTTP+JSON': {
      const prefix = isLegacy ? 'v1/' : tenant && `${encodeURIComponent(tenant)}/`;
      const target = appendPath(url, `${prefix}tasks/${taskId}`);
      target.search = url.search;
      return { url: target, headers };
    }
    case 'GRPC':
      return {
        url: new URL(`/${isLegacy ? 'a2a.v1' : 'lf.a2a.v1'}.A2AService/GetTask`, url),
        headers: { 'content-type': 'application/grpc', te: 'trailers', ...headers },
        body: encodeGrpcMessage(isLegacy ? [`tasks/${taskId}`] : [tenant, taskId]),
      };
  }
}

/** A2A has two wire formats: that of 0.x, and that of 1.0 and later. */
export function getOtherVersion(version: string): string {
  return isLegacyVersion(version) ? '1.0' : '0.3';
}

function isLegacyVersion(version: string): boolean {
  return version.startsWith('0.');
}

/** A framed protobuf message whose fields 1, 2, … are the given strings, each under 16 KiB. */
function encodeGrpcMessage(fields: string[]): Buffer {
  const message = Buffer.concat(
    fields.flatMap((field, index) => {
      const bytes = Buffer.from(field);
      const length =
        bytes.length < 128 ? [bytes.length] : [(bytes.length & 127) | 128, bytes.length >> 7];
      return [Buffer.from([((index + 1) << 3) | 2, ...length]), bytes];
    }),
  );
  const frame = Buffer.alloc(5);
  frame.writeUInt32BE(message.length, 1);
  return Buffer.concat([frame, message]);
}
