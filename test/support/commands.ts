import { execFile, type ExecFileOptions } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a program to completion and returns its stdout. On failure, throws with stderr and stdout. */
export async function runCommand(
  [program = '', ...args]: string[],
  { input, ...options }: ExecFileOptions & { input?: string } = {},
): Promise<string> {
  const running = promisify(execFile)(program, args, { env: process.env, ...options });
  running.child.stdin?.end(input);
  try {
    return String((await running).stdout);
  } catch (cause) {
    const { message, stdout } = cause as Error & { stdout: string };
    throw new Error(`${message}${stdout}`, { cause });
  }
}
