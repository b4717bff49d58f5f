import { applyInstanceEvent } from '../../../clients/typescript/src/instance-events.js';
import { toApiError } from '../api/http.js';
import type { Entry } from '../api/types.js';
import { Store } from '../store.js';
import { readEvents, type FleetEvent } from './events.js';

/** Changes are batched for this long, so that a burst causes few renders. */
const PUBLISH_INTERVAL_MS = 250;
const INITIAL_RETRY_MS = 500;
const MAX_RETRY_MS = 5000;

export interface Fleet {
  agents: ReadonlyMap<string, Entry>;
  /** False until the first snapshot is complete. */
  isComplete: boolean;
}

export type Connection =
  | { state: 'connecting' | 'live' }
  /** The replica responds, but is disconnected from its database. */
  | { state: 'behind'; asOf: number }
  | { state: 'lost'; asOf?: number }
  | { state: 'rejected'; reason: string };

const EMPTY_FLEET: Fleet = { agents: new Map(), isComplete: false };

export const fleet = new Store(EMPTY_FLEET);
export const connection = new Store<Connection>({ state: 'connecting' });

/** Keeps `fleet` and `connection` up to date with every agent that is visible to the user. */
export class FleetWatch {
  private agents = new Map<string, Entry>();
  /** Replaces a complete `agents` map only after the last snapshot part arrives. */
  private partialSnapshot?: Map<string, Entry>;
  private isComplete = false;
  private lastEventId?: string;
  private lastEventAt?: number;
  private failureCount = 0;
  private publishTimer?: number;
  private streamController = new AbortController();

  start(): void {
    document.addEventListener('visibilitychange', this.handleVisibilityChange);
    this.handleVisibilityChange();
  }

  stop(): void {
    document.removeEventListener('visibilitychange', this.handleVisibilityChange);
    this.streamController.abort();
    clearTimeout(this.publishTimer);
    fleet.set(EMPTY_FLEET);
  }

  /** Browsers allow six connections per host, so a hidden tab closes its stream. */
  private readonly handleVisibilityChange = (): void => {
    this.streamController.abort();
    this.streamController = new AbortController();
    connection.set({ state: 'connecting' });
    if (!document.hidden) void this.runStreamLoop(this.streamController.signal);
  };

  private async runStreamLoop(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.partialSnapshot = undefined;
      try {
        // Returns normally when the registry ends the stream because the token expired.
        await readEvents(this.lastEventId, signal, (event, id) => this.applyEvent(event, id));
      } catch (thrown) {
        if (signal.aborted) return;
        const { isRejection, message } = toApiError(thrown);
        connection.set(
          isRejection
            ? { state: 'rejected', reason: message }
            : { state: 'lost', asOf: this.lastEventAt },
        );
      }
      const delayMs = Math.min(INITIAL_RETRY_MS * 2 ** this.failureCount++, MAX_RETRY_MS);
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
  }

  private applyEvent({ event, data }: FleetEvent, id = this.lastEventId): void {
    this.lastEventId = id;
    this.lastEventAt = Date.now();
    this.failureCount = 0;
    switch (event) {
      case 'heartbeat':
        return connection.set(
          data.staleSeconds > 0
            ? { state: 'behind', asOf: Date.now() - data.staleSeconds * 1000 }
            : { state: 'live' },
        );
      case 'reset':
        this.partialSnapshot = undefined;
        return;
      case 'snapshot':
        return this.applySnapshot(data.agents, data.more);
      case 'put':
        this.agents.set(data.id, data);
        return this.schedulePublish();
      case 'instance_put':
      case 'instance_remove': {
        const entry = this.agents.get(data.id);
        if (entry) this.agents.set(data.id, applyInstanceEvent(entry, data));
        return this.schedulePublish();
      }
      case 'remove':
        this.agents.delete(data.id);
        return this.schedulePublish();
    }
  }

  private applySnapshot(agents: Entry[], hasMore: boolean): void {
    const snapshot = (this.partialSnapshot ??= new Map<string, Entry>());
    for (const agent of agents) snapshot.set(agent.id, agent);
    if (hasMore && this.isComplete) return;
    this.agents = snapshot;
    this.isComplete = !hasMore;
    if (!hasMore) this.partialSnapshot = undefined;
    if (fleet.value === EMPTY_FLEET) this.publish();
    else this.schedulePublish();
  }

  private schedulePublish(): void {
    this.publishTimer ??= window.setTimeout(() => this.publish(), PUBLISH_INTERVAL_MS);
  }

  private publish(): void {
    this.publishTimer = undefined;
    fleet.set({ agents: new Map(this.agents), isComplete: this.isComplete });
  }
}
