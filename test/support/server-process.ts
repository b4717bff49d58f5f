import { CommandHost } from './command-host.js';
import { spawnCli, type Child, type Variables } from './processes.js';

const STOP_TIMEOUT_MS = 4000;

/** One run of `rollcall serve`, in a `CommandHost` if `env` allows it. */
export class ServerProcess {
  readonly child: Child;
  private readonly host?: CommandHost;
  private exitCode?: Promise<number | null>;

  constructor(env: Variables) {
    this.host = CommandHost.acquire('server', env);
    this.host?.startServer(env);
    this.child = this.host ?? spawnCli(['serve'], env);
  }

  /** Stops the server as SIGTERM does, and returns its exit code. Unlike a signal, it keeps the host. */
  shutDown(): Promise<number | null> {
    // A second call must not reach the host, which may be running another server by then.
    return (this.exitCode ??= this.host?.stopServer() ?? this.child.kill('SIGTERM'));
  }

  /** Stops the server without waiting for slow requests or a shutdown delay. */
  async stop(): Promise<void> {
    const killTimer = setTimeout(() => void this.child.kill(), this.host ? STOP_TIMEOUT_MS : 0);
    await this.shutDown();
    clearTimeout(killTimer);
  }
}
