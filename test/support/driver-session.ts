import { once } from 'node:events';
import { createInterface, type Interface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { MockRequest } from './fixtures.js';
import { Child, type Variables } from './processes.js';
import { ADMIN_SECRET } from './rollcall.js';

/**
 * Starts one driver process for the tests of a file. Returns a function that executes an operation
 * in it, and resolves with the result or rejects with the `code`, `status` and message of its error.
 */
export function useDriverSession(
  [program, ...args]: [string, ...string[]],
  getEnv: () => Variables | Promise<Variables>,
) {
  let child: Child;
  let lines: Interface;
  beforeAll(async () => {
    child = new Child(program, args, { ROLLCALL_ADMIN_SECRET: ADMIN_SECRET, ...(await getEnv()) });
    lines = createInterface(child.process.stdout as Readable);
  });
  afterEach(() => execute('close'));
  afterAll(() => child.kill());

  async function execute(...operation: [string, ...unknown[]]) {
    child.process.stdin?.write(`${JSON.stringify(operation)}\n`);
    const [line] = await Promise.race([once(lines, 'line'), child.exited.then(() => [])]);
    if (!line) throw new Error(`The driver exited: ${child.stderr}`);
    const { result, error, status, message } = JSON.parse(line);
    if (error) throw Object.assign(new Error(message), { code: error, status });
    return result;
  }
  return execute;
}

/** Builds an agent's response with the message "Hi", in the binding and version of `request`. */
export function buildMessageResponse({ body }: Pick<MockRequest, 'body'>) {
  const { id, method } = JSON.parse(body);
  const result =
    method === 'message/send'
      ? { kind: 'message', messageId: 'm', role: 'agent', parts: [{ kind: 'text', text: 'Hi' }] }
      : { message: { messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: 'Hi' }] } };
  return method ? { jsonrpc: '2.0', id, result } : result;
}
