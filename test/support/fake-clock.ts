import { globSync, mkdtempSync, renameSync, rmSync, writeFileSync, chmodSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The wall clock of the processes that are started with `env`, through libfaketime. */
export class FakeClock {
  private readonly directory = mkdtempSync(join(tmpdir(), 'rollcall-clock-'));
  private readonly offsetPath = join(this.directory, 'offset');
  readonly env = {
    LD_PRELOAD: findLibrary(),
    FAKETIME_TIMESTAMP_FILE: this.offsetPath,
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
  };

  constructor() {
    // Postgres runs as another user.
    chmodSync(this.directory, 0o755);
    this.setOffset(0);
  }

  /** The `launcher` argument of `PostgresServer.create`. */
  get launcher(): string[] {
    return ['env', ...Object.entries(this.env).map(([name, value]) => `${name}=${value}`)];
  }

  /** Steps the clock to `seconds` from the real time. */
  setOffset(seconds: number): void {
    writeFileSync(`${this.offsetPath}.new`, `${seconds < 0 ? '' : '+'}${seconds}\n`);
    renameSync(`${this.offsetPath}.new`, this.offsetPath);
  }

  remove(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }
}

function findLibrary(): string {
  const [path] = globSync('/usr/lib/*/faketime/libfaketimeMT.so.1');
  if (!path) throw new Error('libfaketimeMT.so.1 was not found: install the faketime package.');
  return path;
}
