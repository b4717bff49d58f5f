import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { BacklogLimit } from './backlog-limit.js';

/** A client with more unread bytes is disconnected. It can resume from the log. */
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;
const DRAIN_TIMEOUT_MS = 30_000;
const MIN_RECONNECT_MS = 500;
const RECONNECT_JITTER_MS = 2000;

/** One watcher's connection. Live events are queued while a snapshot or a replay is being sent. */
export class EventStream {
  private isPaused = true;
  private queuedFrames: Buffer[] = [];
  private queuedBytes = 0;

  constructor(
    private readonly response: ServerResponse,
    private readonly backlogs: BacklogLimit,
  ) {
    this.onClose(() => backlogs.updateBacklog(this, 0));
    response.writeHead(200, {
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    });
    // Jitter prevents the watchers of a stopped replica from reconnecting simultaneously.
    response.write(
      `retry: ${MIN_RECONNECT_MS + Math.round(Math.random() * RECONNECT_JITTER_MS)}\n\n`,
    );
  }

  get isLive(): boolean {
    return !this.isPaused;
  }

  private get isOpen(): boolean {
    return !this.response.destroyed && !this.response.writableEnded;
  }

  /** Queues a live event for the next `flush`. */
  enqueueFrame(frame: Buffer): void {
    if (!this.isOpen) return;
    const { writableLength } = this.response;
    // A live stream's queue contains only the current commit's frames, which streams share.
    const backlogBytes = writableLength + (this.isPaused ? this.queuedBytes : 0);
    if (
      this.queuedBytes + writableLength > MAX_UNREAD_BYTES ||
      !this.backlogs.updateBacklog(this, backlogBytes)
    ) {
      this.response.destroy();
    } else {
      this.queuedFrames.push(frame);
      this.queuedBytes += frame.length;
    }
  }

  flush(): void {
    if (this.isPaused || !this.isOpen) return;
    // Uncorking writes now. Node would do so a tick later, outside the caller's time slice.
    this.response.cork();
    for (const frame of this.dequeueFrames()) this.response.write(frame);
    this.response.uncork();
  }

  /** Pauses live events, and discards the queued ones, which a new snapshot will cover. */
  pause(): void {
    this.isPaused = true;
    this.dequeueFrames();
  }

  /** Sends `frames` with backpressure, and then the queued live events. */
  async sendAndResume(frames: Iterable<string> | AsyncIterable<string>): Promise<void> {
    for await (const frame of frames) {
      if (!this.isOpen) return;
      if (!this.response.write(frame)) await this.waitForDrain();
    }
    this.isPaused = false;
    this.flush();
  }

  end(): void {
    // A graceful close would never complete if the client has stopped reading.
    if (this.response.writableLength > 0) this.response.destroy();
    else this.response.end();
  }

  onClose(listener: () => void): void {
    if (this.response.destroyed) listener();
    else this.response.once('close', listener);
  }

  private dequeueFrames(): Buffer[] {
    this.queuedBytes = 0;
    return this.queuedFrames.splice(0);
  }

  private async waitForDrain(): Promise<void> {
    await once(this.response, 'drain', { signal: AbortSignal.timeout(DRAIN_TIMEOUT_MS) }).catch(
      () => this.response.destroy(),
    );
  }
}
