import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';

export type Variables = Record<string, string | undefined>;

export interface ChildResult {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Set for Jest by `global-setup.js`. Benchmarks run with Node's defaults. */
export const NODE_FLAGS = process.env.TEST_NODE_FLAGS?.match(/\S+/g) ?? [];

/** A child process with captured output. It does not inherit `ROLLCALL_*` or `DATABASE_URL`. */
export class Child {
  readonly process: ChildProcess;
  readonly exited: Promise<number | null>;
  stdout = '';
  stderr = '';

  constructor(command: string, args: string[], env: Variables = {}, stdio?: StdioOptions) {
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(ROLLCALL_|DATABASE_URL)/.test(name),
    );
    this.process = spawn(command, args, {
      env: { ...Object.fromEntries(inherited), ...env },
      stdio,
    });
    this.process.stdout?.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.process.stderr?.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.exited = once(this.process, 'close').then(([code]) => code as number | null);
  }

  get isRunning(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.process.kill(signal);
    return this.exited;
  }

  async result(): Promise<ChildResult> {
    const code = await this.exited;
    return { code, stdout: this.stdout, stderr: this.stderr };
  }
}

/** Runs the built `rollcall` command. */
export function spawnCli(args: string[], env: Variables = {}): Child {
  return new Child(process.execPath, [...NODE_FLAGS, 'bin/rollcall.js', ...args], env);
}
