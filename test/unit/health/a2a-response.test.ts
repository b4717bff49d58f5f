import * as fc from 'fast-check';
import type { IncomingHttpHeaders } from 'node:http';
import { A2A_BINDINGS, type A2aBinding } from '../../../src/domain/cards/card.js';
import { evaluateA2aResponse } from '../../../src/health/a2a-response.js';
import { MAX_RETRY_AFTER_MS, parseRetryAfterMs } from '../../../src/health/probe-outcome.js';

const taskId = '7d2c6a52-0f0e-4b7c-9a55-2f1d3c4b5a69';

/** Returns the class of the outcome and its reason, such as `pass a2a_reply`. */
function classifyResponse(
  binding: A2aBinding,
  status: number,
  body: unknown,
  { headers = {} as IncomingHttpHeaders, declaresSecurity = true } = {},
): string {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const { passed, reason, isUndecided, retryAfterMs } = evaluateA2aResponse(
    { binding, version: '1.0', taskId },
    { status, headers, body: Buffer.from(text) },
    declaresSecurity,
  );
  if (retryAfterMs !== undefined) return 'throttled';
  if (isUndecided) return `undecided ${reason}`;
  return `${passed ? 'pass' : 'fail'} ${reason}`;
}

function buildError(code: number, overrides: object = {}, message = 'Error'): object {
  return { jsonrpc: '2.0', id: taskId, error: { code, message }, ...overrides };
}

test.each<[string, number, unknown, string]>([
  ['task not found', 200, buildError(-32_001), 'pass a2a_reply'],
  ['task not found, with 404', 404, buildError(-32_001), 'pass a2a_reply'],
  ['task not found, with 500', 500, buildError(-32_001), 'pass a2a_reply'],
  [
    'task not found, with another code',
    404,
    buildError(-1, {}, 'Task not found'),
    'pass a2a_reply',
  ],
  ['an internal error for an unknown task', 200, buildError(-32_603), 'pass a2a_reply'],
  ['invalid params for an unknown task', 200, buildError(-32_602), 'pass a2a_reply'],
  ['a null result', 200, { jsonrpc: '2.0', id: taskId, result: null }, 'pass a2a_reply'],
  [
    "LiteLLM's deleted agent",
    404,
    buildError(-32_000, {}, "Agent 'task-planner' not found"),
    'fail http_404',
  ],
  ['-32001 in a 401', 401, buildError(-32_001), 'undecided auth_required'],
  ['-32001 in a 403', 403, buildError(-32_001), 'undecided auth_required'],
  ['-32001 in a 408', 408, buildError(-32_001), 'fail http_408'],
  ['-32001 in a 503', 503, buildError(-32_001), 'fail http_503'],
  ['-32001 in a 504', 504, buildError(-32_001), 'fail http_504'],
  ["a gateway's rejection", 400, buildError(-32_602), 'fail http_400'],
  ['an internal error, with 500', 500, buildError(-32_603), 'fail http_500'],
  ['a result, with 503', 503, { jsonrpc: '2.0', id: taskId, result: {} }, 'fail http_503'],
  ['a response to another request', 200, buildError(-32_001, { id: 1 }), 'fail not_a2a'],
  ["an MCP server's unknown session", 404, buildError(-32_001, { id: null }), 'fail http_404'],
  ['a static result', 200, { jsonrpc: '2.0', id: 1, result: {} }, 'fail not_a2a'],
  [
    'an echo of the request',
    200,
    { jsonrpc: '2.0', id: taskId, method: 'GetTask' },
    'fail not_a2a',
  ],
  ['an invalid request', 200, buildError(-32_600), 'fail not_a2a'],
  ['an unsupported version', 200, buildError(-32_009), 'fail wrong_protocol_version'],
  ["agentor's missing task method", 200, buildError(-32_601), 'undecided not_a2a'],
  ['a missing method, with 404', 404, buildError(-32_601), 'undecided not_a2a'],
  ['a missing method, with a null id', 200, buildError(-32_601, { id: null }), 'undecided not_a2a'],
  ['a missing method of another request', 200, buildError(-32_601, { id: 1 }), 'fail not_a2a'],
  ['a missing method, with 502', 502, buildError(-32_601), 'fail http_502'],
  ['an unsupported operation, with 400', 400, buildError(-32_004), 'undecided not_a2a'],
  ['a challenge with an error body', 401, buildError(-32_601), 'undecided auth_required'],
  ['an empty 404', 404, '', 'fail http_404'],
  ['a redirect to a sign-in page', 302, '', 'fail http_302'],
])('JSON-RPC: %s', (_, status, body, expected) => {
  expect(classifyResponse('JSONRPC', status, body)).toBe(expected);
});

test.each<[string, number, unknown, string]>([
  ['the task', 200, { id: taskId }, 'pass a2a_reply'],
  ['TASK_NOT_FOUND', 404, { error: { details: [{ reason: 'TASK_NOT_FOUND' }] } }, 'pass a2a_reply'],
  ['a message with the id', 404, { title: `Task with ID '${taskId}' not found` }, 'pass a2a_reply'],
  ['a task that does not exist', 404, `task ${taskId} does not exist`, 'pass a2a_reply'],
  ["a2a-dotnet's empty 404", 404, '', 'undecided http_404'],
  ['an unsupported operation', 400, { reason: 'UNSUPPORTED_OPERATION' }, 'undecided not_a2a'],
  ["a router's 404", 404, `Route GET:/tasks/${taskId} not found`, 'fail http_404'],
  ["a gateway's deleted agent", 404, { detail: "Agent 'task-planner' not found" }, 'fail http_404'],
  [
    'an echoed id that contains the error code',
    404,
    'GET /tasks/9a55-32001c4b5a69',
    'fail http_404',
  ],
  ['a route without GET', 405, '', 'undecided http_405'],
  ['an unimplemented route', 501, 'Not Implemented', 'undecided http_501'],
  ['task not found, in a challenge', 403, 'Task not found', 'undecided auth_required'],
  ['a web page', 200, '<html>', 'fail not_a2a'],
  ['an empty 502', 502, '', 'fail http_502'],
])('REST: %s', (_, status, body, expected) => {
  expect(classifyResponse('HTTP+JSON', status, body)).toBe(expected);
});

test.each([
  ['Task not found', 'pass a2a_reply'],
  ['TaskNotFoundError', 'pass a2a_reply'],
  ['Agent error: task not found', 'pass a2a_reply'],
  ['Task ID abc not found', 'pass a2a_reply'],
  [`Task "tasks/${taskId}" was not found`, 'pass a2a_reply'],
  ['No task found with id abc', 'pass a2a_reply'],
  ['Unknown task', 'pass a2a_reply'],
  [`Could not find task ${taskId}`, 'pass a2a_reply'],
  ["Agent 'Task Planner' not found", 'fail http_404'],
  ['Task Planner not found', 'fail http_404'],
  ['Agent Daily Task not found', 'fail http_404'],
  ['daily-task not found', 'fail http_404'],
  ['Unknown task-planner', 'fail http_404'],
])('a 404 with the message %j is "%s"', (message, expected) => {
  expect(classifyResponse('JSONRPC', 404, buildError(-32_000, {}, message))).toBe(expected);
  expect(classifyResponse('HTTP+JSON', 404, { detail: message })).toBe(expected);
});

test.each([
  ['0', 'pass a2a_reply'],
  ['5', 'pass a2a_reply'],
  ['7', 'undecided auth_required'],
  ['8', 'throttled'],
  ['12', 'undecided not_a2a'],
  ['13', 'fail grpc_error'],
  ['14', 'fail grpc_error'],
  ['16', 'undecided auth_required'],
  ['', 'fail not_a2a'],
])('gRPC: status "%s"', (status, expected) => {
  expect(classifyResponse('GRPC', 200, '', { headers: { 'grpc-status': status } })).toBe(expected);
});

describe.each(A2A_BINDINGS)('over %s', (binding) => {
  test('429 is evidence of nothing', () => {
    expect(classifyResponse(binding, 429, buildError(-32_000))).toBe('throttled');
  });

  test('a challenge fails if the card declares no security', () => {
    const result = classifyResponse(binding, 403, '', { declaresSecurity: false });
    expect(result).toBe('fail unexpected_auth');
  });

  test('a response that is unrelated to the request never passes', async () => {
    await fc.assert(
      fc.property(fc.integer({ min: 200, max: 599 }), fc.jsonValue(), (status, body) => {
        expect(classifyResponse(binding, status, body)).not.toMatch(/^pass/);
      }),
    );
  });
});

test.each<[IncomingHttpHeaders, number]>([
  [{ 'retry-after': '30' }, 30_000],
  [{ 'retry-after': '999999999999' }, MAX_RETRY_AFTER_MS],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:45 GMT' }, 45_000],
  [{ 'retry-after': 'Fri, 01 Jan 2027 00:00:45 GMT', date: 'Fri, 01 Jan 2027 00:00:40 GMT' }, 5000],
  [{ 'retry-after': '-5' }, 0],
  [{ 'retry-after': 'soon' }, 0],
  [{ 'grpc-retry-pushback-ms': '1500' }, 1500],
  [{}, 0],
])('the headers %j delay the next probe by %d ms', (headers, expectedMs) => {
  expect(parseRetryAfterMs(headers, 0)).toBe(expectedMs);
});
