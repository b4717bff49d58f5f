import { setTimeout } from 'node:timers/promises';
import type { Client, ClientConfig } from '@a2a-js/sdk/client';
import { fetchFromAgent } from '../agent-fetch.js';
import { isConnectError, getErrorMessage, RollcallError } from '../errors.js';
import { iterateTargets, type Candidate, type Target } from '../pick.js';
import { CircuitBreaker } from './circuit-breaker.js';
import { SUPPORTED_BINDINGS, createSdkClient, type Address } from './sdk-client.js';

const MAX_ATTEMPTS = 5;
const MAX_CACHED_CARDS = 256;
/** Limits the wait for a card, so that a call proceeds while the registry is unavailable. */
const CARD_TIMEOUT_MS = 2000;

export interface Dialable {
  id: string;
  score?: number;
  cardUrl?: string;
  card?: unknown;
  instances: (Candidate['instances'][number] & Address & { version?: string })[];
}

/** `View` implements it. Without `cardOf` or an agent's `card`, the SDK does not stream. */
export interface AgentSource<Agent> {
  agents(): Promise<Agent[]>;
  cardOf?: (agent: Agent, instance?: unknown) => Promise<unknown>;
}

export interface AgentPoolOptions {
  /** Used for requests to agents; add their credentials here. The registry token is never sent to them. */
  fetch?: typeof fetch;
  clientConfig?: ClientConfig;
  /** Consecutive failures that open the circuit breaker of an instance. Default: 3. */
  failureThreshold?: number;
  /** How long the circuit breaker stays open. Default: 5,000. */
  restMs?: number;
}

/** Creates A2A SDK clients for discovered instances, with failover on connection errors. */
export class AgentPool<Agent extends Dialable> {
  private readonly breaker: CircuitBreaker;
  private readonly cards = new Map<string, Promise<unknown>>();

  constructor(
    private readonly source: AgentSource<Agent>,
    private readonly options: AgentPoolOptions = {},
  ) {
    this.breaker = new CircuitBreaker(options.failureThreshold ?? 3, options.restMs ?? 5000);
  }

  /**
   * Calls `use` with a client for one instance, and retries with the next instance after a connect
   * error. It never retries once a request may have been delivered, so no task is started twice.
   */
  async call<Result>(
    use: (client: Client, target: Target<Agent>) => Promise<Result>,
  ): Promise<Result> {
    const failures: string[] = [];
    let targetCount = 0;
    for (const target of iterateTargets(await this.source.agents())) {
      if (!SUPPORTED_BINDINGS.includes(target.binding)) continue;
      targetCount++;
      if (failures.length === MAX_ATTEMPTS) break;
      if (!this.breaker.allowRequest(target.url)) continue;
      const requests: RequestCounts = { failedToConnect: 0, possiblyDelivered: 0 };
      const card = await this.loadCard(target);
      const observedFetch = this.createObservedFetch(target.url, requests);
      try {
        return await use(
          await createSdkClient(target, card, observedFetch, this.options.clientConfig),
          target,
        );
      } catch (error) {
        if (requests.possiblyDelivered > 0 || requests.failedToConnect === 0) throw error;
        failures.push(`${target.url}: ${getErrorMessage(error)}`);
      }
    }
    throw new RollcallError('no_instance', describeFailure(targetCount, failures));
  }

  private createObservedFetch(key: string, requests: RequestCounts): typeof fetch {
    return async (input, init) => {
      let wasRedirected = false;
      // Counted before it is sent, because a concurrent request may fail while it is in flight.
      requests.possiblyDelivered++;
      try {
        const response = await fetchFromAgent(input, init, {
          fetch: this.options.fetch,
          onRedirect: () => (wasRedirected = true),
        });
        if (response.status >= 500) this.breaker.recordFailure(key);
        else this.breaker.recordSuccess(key);
        return response;
      } catch (error) {
        if (isConnectError(error) && !wasRedirected) {
          requests.possiblyDelivered--;
          requests.failedToConnect++;
        }
        // A caller's abort is not an instance failure. A timeout (`TimeoutError`) is.
        if ((error as Error).name !== 'AbortError') this.breaker.recordFailure(key);
        throw error;
      }
    };
  }

  private async loadCard(target: Target<Agent>): Promise<unknown> {
    const { agent, version } = target;
    if (!this.source.cardOf || !agent.cardUrl) return agent.card ?? {};
    // `cardUrl` contains the card digest, so a cache entry is never stale.
    const key = `${agent.cardUrl} ${version}`;
    const card = this.cards.get(key) ?? this.source.cardOf(agent, target);
    this.cards.set(key, card);
    const [oldestKey = ''] = this.cards.keys();
    if (this.cards.size > MAX_CACHED_CARDS) this.cards.delete(oldestKey);
    return Promise.race([card, setTimeout(CARD_TIMEOUT_MS, {}, { ref: false })]).catch(() => {
      this.cards.delete(key);
      return {};
    });
  }
}

interface RequestCounts {
  failedToConnect: number;
  possiblyDelivered: number;
}

function describeFailure(targetCount: number, failures: string[]): string {
  if (failures.length > 0) return `No instance could be reached. ${failures.join('; ')}`;
  if (targetCount > 0)
    return `The circuit breaker is open for all ${targetCount} instance(s). Retry later.`;
  return `No healthy instance has the binding ${SUPPORTED_BINDINGS.join(' or ')}.`;
}
