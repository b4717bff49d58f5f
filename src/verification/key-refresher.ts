import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { getErrorMessage } from '../common/problem.js';
import { SingleFlight } from '../common/single-flight.js';
import { toPrintable } from '../common/text.js';
import { Scheduler } from '../platform/scheduler/scheduler.js';
import { Replicas } from '../platform/cluster/replicas.js';
import { scheduleResources } from '../platform/cluster/resource-schedule.js';
import type { KeyReference } from '../domain/signatures/signature-entries.js';
import { isWithinDomain } from '../domain/signatures/trust.js';
import type { Signer } from './signer.js';
import { MAX_SIGNERS, SignersService } from './signers.service.js';
import { appliesToAgent } from '../domain/agents/namespace.js';

/** The minimum interval between the fetches of one signer that unknown keys trigger. */
const UNKNOWN_KEY_COOLDOWN_MS = 3000;

/** Keeps the stored keys of signers with a JWKS URL up to date. */
@Injectable()
export class KeyRefresher {
  private readonly fetches = new SingleFlight<void>();
  /** The ids of the signers that an unknown key recently caused to be fetched. */
  private readonly cooldowns = new LRUCache<string, true>({
    max: MAX_SIGNERS,
    ttl: UNKNOWN_KEY_COOLDOWN_MS,
  });

  constructor(
    private readonly signers: SignersService,
    replicas: Replicas,
    scheduler: Scheduler,
  ) {
    scheduleResources(
      signers.store,
      {
        getIntervalMs: ({ jwksUrl, refreshInterval }) =>
          jwksUrl === null ? undefined : refreshInterval * 1000,
        run: ({ id }) => this.fetches.run(id, () => this.fetchAndStoreKeys(id)),
      },
      replicas,
      scheduler,
    );
  }

  /**
   * Called for a card that no enrolled key signed, since its signer may have just published a key.
   * Only enrolled JWKS URLs are fetched.
   */
  async refreshForUnknownKeys(
    agentKey: string,
    keyReferences: KeyReference[],
    host: string,
  ): Promise<void> {
    const isCandidate = ({ jwksUrl, domains }: Signer): boolean =>
      jwksUrl !== null &&
      (keyReferences.some(({ jku }) => jku === jwksUrl) ||
        domains.some((domain) => isWithinDomain(host, domain)));
    const candidates = this.signers.store
      .listAll()
      .filter((signer) => appliesToAgent(signer, agentKey) && isCandidate(signer));
    await Promise.allSettled(candidates.map(({ id }) => this.refreshAfterCooldown(id)));
  }

  /** A fetch in progress may have started before the key was published, so it is not shared. */
  private async refreshAfterCooldown(id: string): Promise<void> {
    if (this.cooldowns.has(id)) {
      // The fetch that started the cooldown may be waiting behind the one in progress.
      await this.fetches.waitFor(id);
      return this.fetches.waitFor(id);
    }
    this.cooldowns.set(id, true);
    return this.fetches.runFresh(id, () => this.fetchAndStoreKeys(id));
  }

  private async fetchAndStoreKeys(id: string): Promise<void> {
    const stored = this.signers.store.get(id);
    if (stored.jwksUrl === null) return;
    const result = await this.signers.fetchKeys(stored.jwksUrl, stored.namespace).then(
      (keys) => ({ keys, fetchError: null }),
      (error: unknown) => ({
        keys: stored.keys,
        fetchError: {
          message: toPrintable(getErrorMessage(error)),
          since: stored.fetchError?.since ?? new Date().toISOString(),
        },
      }),
    );
    if (isDeepStrictEqual(stored, { ...stored, ...result })) return;
    // A change to the signer during the fetch takes precedence over `result`.
    const applyResult = (signer: Signer): Signer =>
      signer === stored ? { ...signer, ...result } : signer;
    await this.signers.store.update(
      null,
      id,
      applyResult,
      result.fetchError ? 'fetch_failed' : 'fetched',
    );
  }
}
