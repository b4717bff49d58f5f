import { addAbortSignal, type Readable } from 'node:stream';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { Connection } from './connection.js';
import { getErrorMessage, RollcallError } from './errors.js';
import { assertMediaType } from './http.js';
import type { InstanceEvent } from './instance-events.js';
import { withQuery, type Query } from './query.js';
import type { Agent } from './types.js';
import { getBackoffMs, Deadline, sleep } from './timing.js';

/** Three missed heartbeats. */
const IDLE_TIMEOUT_MS = 45_000;
const MAX_RETRY_MS = 10_000;

export type WatchEvent =
  /** All agents that match the filter. It replaces the previous state. */
  | { type: 'snapshot'; agents: Agent[] }
  | { type: 'put'; agent: Agent }
  | { type: 'remove'; id: string; namespace: string }
  /** `staleSeconds` is how long the registry has been disconnected from its database. */
  | { type: 'heartbeat'; staleSeconds: number }
  /** The watch keeps reconnecting, and resumes from the last event id. */
  | { type: 'disconnected'; error: RollcallError }
  | { type: 'reconnected' };

/** The type `instance` occurs only if the query has `granularity=instance`. */
export type StreamEvent = WatchEvent | { type: 'instance'; change: InstanceEvent };

/** Reads `GET /events` across reconnections. Throws only if the registry rejects the request. */
export class Watch {
  private lastEventId?: string;
  private retryMs = 0;
  private failureCount = 0;

  constructor(
    private readonly connection: Connection,
    private query: Query,
    private readonly signal?: AbortSignal,
  ) {}

  async *streamEvents(): AsyncGenerator<StreamEvent, void> {
    while (!this.signal?.aborted) {
      let delayMs = getBackoffMs(1, MAX_RETRY_MS);
      let body: Readable | undefined;
      try {
        body = await this.openStream();
        yield* this.readEvents(body);
      } catch (thrown) {
        if (this.signal?.aborted) return;
        const error = thrown instanceof RollcallError ? thrown : this.handleStreamError(thrown);
        if (error.field === 'granularity' && this.query.granularity) {
          // A 0.1.0 replica, during a rolling upgrade, sends only whole entries.
          this.query = { ...this.query, granularity: undefined };
          continue;
        }
        if (error.isRefusal) throw error;
        delayMs = getBackoffMs(++this.failureCount, MAX_RETRY_MS, error.retryAfterSeconds);
        yield { type: 'disconnected', error };
      } finally {
        body?.destroy();
      }
      await sleep(Math.max(delayMs, this.retryMs), { signal: this.signal });
    }
  }

  private async *readEvents(body: Readable): AsyncGenerator<StreamEvent, void> {
    if (this.failureCount > 0 && this.lastEventId !== undefined) yield { type: 'reconnected' };
    let snapshotAgents: Agent[] = [];
    for await (const { event, data, id } of this.readMessages(body)) {
      this.failureCount = 0;
      this.lastEventId = id ?? this.lastEventId;
      if (event === 'reset') {
        snapshotAgents = [];
      } else if (event === 'snapshot') {
        const { agents, more } = JSON.parse(data) as { agents: Agent[]; more: boolean };
        snapshotAgents.push(...agents);
        if (!more) yield { type: 'snapshot', agents: snapshotAgents.splice(0) };
      } else if (event === 'put') {
        yield { type: 'put', agent: JSON.parse(data) as Agent };
      } else if (event === 'instance_put' || event === 'instance_remove') {
        yield { type: 'instance', change: JSON.parse(data) as InstanceEvent };
      } else if (event === 'remove' || event === 'heartbeat') {
        yield { type: event, ...JSON.parse(data) } as WatchEvent;
      }
    }
  }

  private openStream(): Promise<Readable> {
    const { lastEventId } = this;
    return this.connection.send({
      method: 'GET',
      path: withQuery('/events', this.query),
      headers: {
        accept: 'text/event-stream',
        ...(lastEventId && { 'last-event-id': lastEventId }),
      },
      signal: this.signal,
      read: (response, url) => {
        assertMediaType(response, url, 'text/event-stream');
        return response.setEncoding('utf8');
      },
    });
  }

  private async *readMessages(body: Readable): AsyncGenerator<EventSourceMessage> {
    const parsed: EventSourceMessage[] = [];
    const parser = createParser({
      onEvent: (message) => parsed.push(message),
      onRetry: (ms) => (this.retryMs = Math.min(ms, MAX_RETRY_MS)),
    });
    const idleDeadline = new Deadline(this.signal).set(IDLE_TIMEOUT_MS);
    try {
      for await (const chunk of addAbortSignal(
        idleDeadline.signal,
        body,
      ) as AsyncIterable<string>) {
        // Time spent in the consumer does not count towards the idle timeout.
        idleDeadline.suspend();
        parser.feed(chunk);
        yield* parsed.splice(0);
        idleDeadline.set(IDLE_TIMEOUT_MS);
      }
    } finally {
      idleDeadline.clear();
    }
  }

  private handleStreamError(cause: unknown): RollcallError {
    this.connection.replicas.rotatePreferred();
    return new RollcallError(
      'unreachable',
      `The event stream was interrupted: ${getErrorMessage(cause)}.`,
      {
        cause,
      },
    );
  }
}
