const BAR_WIDTH = 30;
const REDRAW_INTERVAL_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

/** A progress bar on standard error, if that is a terminal. */
export class ProgressBar {
  private completedCount = 0;
  private drawnAt = 0;
  private readonly startedAt = Date.now();

  constructor(
    private readonly total: number,
    private readonly terminal: Pick<NodeJS.WriteStream, 'isTTY' | 'write'> = process.stderr,
  ) {}

  advance(): void {
    this.completedCount++;
    const now = Date.now();
    if (!this.terminal.isTTY || now - this.drawnAt < REDRAW_INTERVAL_MS) return;
    this.drawnAt = now;
    const fraction = this.completedCount / this.total;
    const bar = '#'.repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
    const remainingSeconds = Math.ceil(((now - this.startedAt) * (1 / fraction - 1)) / 1000);
    this.terminal.write(
      `${CLEAR_LINE}[${bar}] ${this.completedCount}/${this.total}, ${remainingSeconds} s left`,
    );
  }

  finish(): void {
    if (this.drawnAt > 0) this.terminal.write(CLEAR_LINE);
  }
}
