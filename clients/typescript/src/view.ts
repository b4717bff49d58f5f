import { isAccessDenied, RollcallError, toRollcallError } from './errors.js';
import { applyInstanceEvent } from './instance-events.js';
import { getAgentKey } from './namespace.js';
import type { Agent } from './types.js';
import { getBackoffMs, sleep } from './timing.js';
import type { StreamEvent } from './watch.js';

const MAX_RETRY_MS = 10_000;

type WatchFactory = (signal: AbortSignal) => AsyncIterable<StreamEvent>;

/**
 * An in-memory copy of the agents that match a filter. It keeps the last result during an outage,
 * but discards it while access is denied.
 */
export class View {
  /** The last error. Set only while the view is disconnected. */
  error?: RollcallError;
  private agentsByKey?: Map<string, Agent>;
  private staleSeconds = 0;
  private readonly closeController = new AbortController();
  private readonly firstEvent: Promise<void>;

  constructor(
    watch: WatchFactory,
    /** Fetches the card of `agent`. */
    readonly cardOf: (agent: Agent) => Promise<unknown>,
  ) {
    this.firstEvent = new Promise((resolve) => {
      void this.runWatchLoop(watch, resolve);
    });
  }

  /** True while the result of `agents()` may be out of date. */
  get isStale(): boolean {
    return !this.agentsByKey || this.error !== undefined || this.staleSeconds > 0;
  }

  /** Unordered. Throws before the first snapshot, while the watch is rejected, and after `close()`. */
  async agents(): Promise<Agent[]> {
    await this.firstEvent;
    if (!this.agentsByKey) throw this.error as RollcallError;
    return [...this.agentsByKey.values()];
  }

  close(): void {
    this.closeController.abort();
    this.invalidate(new RollcallError('closed', 'The view is closed.'));
  }

  /** After a rejection it starts a new watch, which begins with a full snapshot. */
  private async runWatchLoop(watch: WatchFactory, onSettled: () => void): Promise<void> {
    const { signal } = this.closeController;
    let failureCount = 0;
    while (!signal.aborted) {
      try {
        for await (const event of watch(signal)) {
          if (signal.aborted) break;
          if (event.type === 'disconnected' && isAccessDenied(event.error)) throw event.error;
          if (event.type === 'snapshot') failureCount = 0;
          this.applyEvent(event);
          if (this.agentsByKey || this.error) onSettled();
        }
      } catch (error) {
        if (!signal.aborted) this.invalidate(toRollcallError(error));
      }
      onSettled();
      await sleep(getBackoffMs(++failureCount, MAX_RETRY_MS), { signal, ref: false });
    }
  }

  private invalidate(error: RollcallError): void {
    this.error = error;
    this.agentsByKey = undefined;
    this.staleSeconds = 0;
  }

  private applyEvent(event: StreamEvent): void {
    if (event.type === 'snapshot')
      this.agentsByKey = new Map(event.agents.map((agent) => [getAgentKey(agent), agent]));
    if (event.type === 'put') this.agentsByKey?.set(getAgentKey(event.agent), event.agent);
    if (event.type === 'instance') {
      const key = getAgentKey(event.change);
      const agent = this.agentsByKey?.get(key);
      if (agent) this.agentsByKey?.set(key, applyInstanceEvent(agent, event.change));
    }
    if (event.type === 'remove') this.agentsByKey?.delete(getAgentKey(event));
    if (event.type === 'heartbeat') this.staleSeconds = event.staleSeconds;
    if (event.type === 'disconnected') this.error = event.error;
    else if (this.agentsByKey) this.error = undefined;
  }
}
