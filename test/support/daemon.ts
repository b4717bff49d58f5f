import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { waitUntil } from './wait.js';
import { Child } from './processes.js';

export interface DaemonOptions {
  /** Returns the contents of each file to write to the temporary `directory`, by name. */
  files: (directory: string) => Record<string, string>;
  /** Returns a command that stays in the foreground. */
  command: (directory: string) => string[];
  /** Throws until the server is ready. */
  check: () => Promise<unknown>;
}

/** A third-party server, run from PATH with its own temporary directory. */
export class Daemon {
  private constructor(
    readonly child: Child,
    private readonly directory: string,
  ) {}

  static async start({ files, command, check }: DaemonOptions): Promise<Daemon> {
    const directory = await mkdtemp(join(tmpdir(), 'rollcall-peer-'));
    for (const [name, text] of Object.entries(files(directory)))
      await writeFile(join(directory, name), text);
    const [program = '', ...args] = command(directory);
    const daemon = new Daemon(new Child(program, args), directory);
    const { child } = daemon;
    try {
      await Promise.race([waitUntil(() => (child.isRunning ? check() : undefined)), child.exited]);
      if (!child.isRunning) throw new Error('The process exited before it was ready');
      return daemon;
    } catch (cause) {
      await daemon.stop().catch(() => undefined);
      throw new Error(`${program} did not start: ${child.stdout}${child.stderr}`, { cause });
    }
  }

  async stop(): Promise<void> {
    try {
      await this.child.kill('SIGTERM');
    } finally {
      await rm(this.directory, { recursive: true, force: true });
    }
  }
}
