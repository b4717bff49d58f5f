import type { A2aBinding } from '../domain/cards/card.js';
import type { OutboundResponse } from '../platform/outbound/outbound-request.js';
import type { TaskQuery } from './a2a-request.js';
import {
  createFailure,
  createThrottledOutcome,
  isSuccessStatus,
  type ProbeOutcome,
} from './probe-outcome.js';

type Response = Omit<OutboundResponse, 'url'>;
type Query = Pick<TaskQuery, 'binding' | 'version' | 'taskId'>;

/** Returns undefined if `response` is not from an A2A server of the binding. */
type ResponseParser = (response: Response, query: Query) => ProbeOutcome | undefined;

const JSON_RPC_CODE = {
  taskNotFound: -32_001,
  unsupportedOperation: -32_004,
  versionNotSupported: -32_009,
  invalidRequest: -32_600,
  methodNotFound: -32_601,
  parseError: -32_700,
};
const GRPC_STATUS = {
  ok: 0,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
};
/** An error names its cause near its start. The bound also limits the time of a pattern match. */
const MAX_MATCHED_BYTES = 4096;
/** Replaces the requested task id in an error message, so that a pattern can refer to it. */
const TASK_ID_PLACEHOLDER = '<task-id>';
const TASK_NOT_FOUND_PATTERNS = [
  /task[_-]?not[_-]?found|-32001\b/i,
  // Only an id may follow "task", and no agent name may end in it: see "Task Planner", "my-task".
  /(?<![\w-]|\b(agent|assistant) [\w '"\\]{0,80})task( (with )?id\b:?( \S{1,80})?|:? \S{0,20}<task-id>\S{0,4})? ((was |is )?not found|does not exist)/i,
  /\b(no such|unknown|(not|cannot|unable to) find( the| a)?) task(?![\w-])|\bno task (was )?(found|with id)\b/i,
];
/** A router's response if the path of the task method has no GET handler. */
const REST_METHOD_MISSING_STATUSES = new Set([405, 501]);
const UNSUPPORTED_OPERATION_PATTERN = /unsupported[\s_-]?operation|-32004\b/i;

const A2A_RESPONSE: ProbeOutcome = {
  passed: true,
  reason: 'a2a_reply',
  message: 'The agent returned an A2A response.',
};
const DECLARED_CHALLENGE: ProbeOutcome = {
  passed: true,
  reason: 'auth_required',
  message: 'The endpoint requires authentication, as its card declares.',
  isUndecided: true,
};
const UNDECLARED_CHALLENGE = createFailure(
  'unexpected_auth',
  'The endpoint requires authentication, but the card declares no security scheme.',
);

const PARSER_BY_BINDING: Record<A2aBinding, ResponseParser> = {
  JSONRPC: parseJsonRpcResponse,
  'HTTP+JSON': parseRestResponse,
  GRPC: parseGrpcResponse,
};

/** Classifies the response to a `TaskQuery`. */
export function evaluateA2aResponse(
  query: Query,
  response: Response,
  declaresSecurity: boolean,
): ProbeOutcome {
  const { status, headers } = response;
  const grpcStatus = getGrpcStatus(response);
  if (status === 429 || grpcStatus === GRPC_STATUS.resourceExhausted)
    return createThrottledOutcome(headers);
  const isChallenge =
    status === 401 ||
    status === 403 ||
    grpcStatus === GRPC_STATUS.unauthenticated ||
    grpcStatus === GRPC_STATUS.permissionDenied;
  // Proxies use -32001 for errors of their own, so these statuses take precedence over the body.
  if (isChallenge) return declaresSecurity ? DECLARED_CHALLENGE : UNDECLARED_CHALLENGE;
  const reason = isSuccessStatus(status) ? 'not_a2a' : `http_${status}`;
  const failure = createFailure(reason, `HTTP ${status}, with no A2A response to the request.`);
  if (isUnavailableStatus(status)) return failure;
  const outcome = PARSER_BY_BINDING[query.binding](response, query);
  return outcome ?? { ...failure, mayBeVersionMismatch: true };
}

export function createWrongVersionOutcome(version: string, cause: string): ProbeOutcome {
  const message = `The endpoint does not serve A2A ${version}, which its card declares (${cause}).`;
  return createFailure('wrong_protocol_version', message);
}

function parseJsonRpcResponse(
  { status, body }: Response,
  { version, taskId }: Query,
): ProbeOutcome | undefined {
  const payload = parseObject(body) as {
    jsonrpc?: unknown;
    id?: unknown;
    error?: { code?: unknown; message?: unknown } | null;
  };
  const { code, message } = payload.error ?? {};
  const isForRequest = payload.id === taskId;
  if (isForRequest && (code === JSON_RPC_CODE.taskNotFound || isTaskNotFoundText(message, taskId)))
    return A2A_RESPONSE;
  // A server that rejects the method or the version may not have read the request's id.
  if (payload.jsonrpc !== '2.0' || (!isForRequest && (payload.id ?? null) !== null))
    return undefined;
  if (code === JSON_RPC_CODE.versionNotSupported)
    return createWrongVersionOutcome(version, `JSON-RPC error ${code}`);
  const isAccepted = isForRequest && isSuccessStatus(status);
  const isMethodMissing =
    code === JSON_RPC_CODE.methodNotFound ||
    (code === JSON_RPC_CODE.unsupportedOperation && !isAccepted);
  if (isMethodMissing && isMethodMissingStatus(status))
    return createMethodMissingOutcome('not_a2a', `JSON-RPC error ${code}`);
  if (code === JSON_RPC_CODE.invalidRequest || code === JSON_RPC_CODE.parseError) return undefined;
  return isAccepted && (typeof code === 'number' || 'result' in payload) ? A2A_RESPONSE : undefined;
}

function parseRestResponse(
  { status, body }: Response,
  { taskId }: Query,
): ProbeOutcome | undefined {
  if (status === 200 && (parseObject(body) as { id?: unknown }).id === taskId) return A2A_RESPONSE;
  const text = body.toString('utf8', 0, MAX_MATCHED_BYTES);
  if (status <= 500 && isTaskNotFoundText(text, taskId)) return A2A_RESPONSE;
  if (status === 404 && text.trim() === '')
    return createMethodMissingOutcome('http_404', 'HTTP 404 with no body');
  if (REST_METHOD_MISSING_STATUSES.has(status))
    return createMethodMissingOutcome(`http_${status}`, `HTTP ${status}`);
  return isMethodMissingStatus(status) && UNSUPPORTED_OPERATION_PATTERN.test(text)
    ? createMethodMissingOutcome('not_a2a', 'unsupported operation')
    : undefined;
}

function parseGrpcResponse(response: Response): ProbeOutcome | undefined {
  const status = getGrpcStatus(response);
  if (status === undefined) return undefined;
  if (status === GRPC_STATUS.notFound || status === GRPC_STATUS.ok) return A2A_RESPONSE;
  if (status === GRPC_STATUS.unimplemented)
    return createMethodMissingOutcome('not_a2a', 'gRPC status UNIMPLEMENTED');
  const failure = createFailure('grpc_error', `gRPC status ${status}`);
  return status === GRPC_STATUS.unavailable ? failure : { ...failure, mayBeVersionMismatch: true };
}

function createMethodMissingOutcome(reason: string, cause: string): ProbeOutcome {
  const message = `The endpoint neither answers the task method (${cause}) nor serves the agent's card.`;
  return { ...createFailure(reason, message), isUndecided: true, mayBeVersionMismatch: true };
}

/** 501 is the only server error that means a missing method. */
function isMethodMissingStatus(status: number): boolean {
  return status < 500 || status === 501;
}

/** True if `status` means that the request reached no agent, whatever its protocol version. */
function isUnavailableStatus(status: number): boolean {
  return status === 408 || status > 501;
}

function isTaskNotFoundText(text: unknown, taskId: string): boolean {
  if (typeof text !== 'string') return false;
  const message = text.slice(0, MAX_MATCHED_BYTES).replaceAll(taskId, TASK_ID_PLACEHOLDER);
  return TASK_NOT_FOUND_PATTERNS.some((pattern) => pattern.test(message));
}

function parseObject(body: Buffer): object {
  try {
    return Object(JSON.parse(body.toString())) as object;
  } catch {
    return {};
  }
}

function getGrpcStatus({ headers }: Response): number | undefined {
  const value = String(headers['grpc-status']);
  return /^\d{1,2}$/.test(value) ? Number(value) : undefined;
}
