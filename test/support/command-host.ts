import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Child, NODE_FLAGS, spawnCli, type ChildResult, type Variables } from './processes.js';
import { idleHosts } from './worker-state.js';

/** Any other variable, such as NODE_EXTRA_CA_CERTS, may be read only when a process starts. */
const REUSABLE_VARIABLE = /^(ROLLCALL_|OTEL_|DATABASE_URL$)/;
/** The commands that open the database. The others use the API client. */
const SERVER_COMMANDS = new Set(['serve', 'export', 'import', 'migrate']);

export type HostKind = 'server' | 'client';

/**
 * A child process that runs one `rollcall` command at a time, and is reused by the test files of a
 * Jest worker. A new process would spend most of its CPU time on loading and compiling code.
 * Signals have their usual effect, and a host that has exited is not reused.
 */
export class CommandHost extends Child {
  /** Set before `isRunning` changes, so that a host that is about to exit is not reused. */
  isKilled = false;
  useCount = 0;

  private constructor(private readonly kind: HostKind) {
    super(
      process.execPath,
      [...NODE_FLAGS, 'test/support/command-host-process.js', kind],
      // The compile cache is keyed by URL, and a client host imports each URL only once.
      kind === 'client' ? { NODE_COMPILE_CACHE: undefined } : {},
      ['pipe', 'pipe', 'pipe', 'ipc'],
    );
    // A host must not keep Jest running. It exits when the IPC channel closes.
    this.process.unref();
    this.process.channel?.unref();
    for (const stream of this.process.stdio) (stream as Socket | null)?.unref();
  }

  /** Returns undefined if a command with `env` needs a process of its own. */
  static acquire(kind: HostKind, env: Variables): CommandHost | undefined {
    if (process.env.TEST_REUSE_PROCESSES !== '1') return undefined;
    if (!Object.keys(env).every((name) => REUSABLE_VARIABLE.test(name))) return undefined;
    idleHosts[kind] = idleHosts[kind].filter((host) => host.isRunning && !host.isKilled);
    // The most used host has the most optimised code.
    const host =
      idleHosts[kind].sort((a, b) => a.useCount - b.useCount).pop() ?? new CommandHost(kind);
    host.useCount++;
    host.stdout = host.stderr = '';
    return host;
  }

  override kill(signal?: NodeJS.Signals): Promise<number | null> {
    this.isKilled = true;
    return super.kill(signal);
  }

  /** If the server fails to start, the host exits. */
  startServer(env: Variables): void {
    this.process.send({ args: ['serve'], env, isBackground: true });
  }

  /** Calls the server's SIGTERM listener, and returns the exit code. */
  async stopServer(): Promise<number | null> {
    return (await this.sendRequest('stop')).code;
  }

  runCommand(args: string[], env: Variables): Promise<ChildResult> {
    return this.sendRequest({ args, env });
  }

  /** Releases the host on the response. If the process exits instead, returns its own result. */
  private async sendRequest(message: string | object): Promise<ChildResult> {
    const response = once(this.process, 'message').then(([result]) => result as ChildResult);
    // A send fails only if the process has exited.
    this.process.send(message, () => undefined);
    const result = await Promise.race([response, this.result()]);
    idleHosts[this.kind].push(this);
    return result;
  }
}

/** Runs the built `rollcall` command to completion. Use `spawnCli` for signals and standard input. */
export function runCli(args: string[], env: Variables = {}): Promise<ChildResult> {
  const kind = SERVER_COMMANDS.has(args[0] ?? '') ? 'server' : 'client';
  const host = args.includes('-') ? undefined : CommandHost.acquire(kind, env);
  return host ? host.runCommand(args, env) : spawnCli(args, env).result();
}
