import type { BlockingRequest } from './blocking-requests.js';
import { computeFingerprint, buildRegistrationBody, type Card } from './cards.js';
import type { Connection } from './connection.js';
import { RollcallError, toRollcallError } from './errors.js';
import { HealthMonitor, type HealthCheck } from './health-monitor.js';
import { readJson } from './http.js';
import { getAgentKey, withNamespace } from './namespace.js';
import { RELEASE_TIMEOUT_MS, releaseOnShutdown } from './shutdown.js';
import type { Registered, RegistrationOptions, Warning } from './types.js';
import { getBackoffMs, addJitter, sleep } from './timing.js';
import { WarningLog } from './warning-log.js';

const DEFAULT_TTL_SECONDS = 30;
const RENEWALS_PER_TTL = 3;
const MAX_RENEWAL_INTERVAL_MS = 60_000;
const MIN_RENEWAL_TIMEOUT_MS = 1000;
const MAX_RETRY_MS = 5000;
/** An operator may fix the cause of a rejection, so it is retried, with a longer backoff. */
const MAX_REJECTION_RETRY_MS = 30_000;
/** Without it, a card that contains a timestamp would create a revision at every renewal. */
const MIN_CARD_CHANGE_INTERVAL_MS = 60_000;
const MAX_HEALTH_CHECK_MS = 10_000;
/** An agent usually listens a moment after `announce`, so its first failures are not reported. */
const MAX_STARTUP_MS = 10_000;
const STARTUP_RETRY_MS = 250;
const JSON_HEADERS = { 'content-type': 'application/json' };

export interface AnnounceOptions extends RegistrationOptions {
  /** Runs before each renewal. The instance is unhealthy while it fails. */
  healthCheck?: HealthCheck;
  /** Called after every successful registration. Default: write one line to standard error. */
  onRegistered?: (registered: Registered) => void;
  /** Called for each error that differs from the previous one. Default: write to standard error. */
  onError?: (error: RollcallError) => void;
  /**
   * Called when the instance leaves or rejoins discovery, or an option is not applied. Default:
   * write to standard error.
   */
  onWarning?: (message: string) => void;
  /** Withdraws the instance on SIGINT, SIGTERM and process exit. Default: true. */
  withdrawOnExit?: boolean;
}

/** Returns the current card and option defaults. If it throws, the lease is not renewed. */
export type CardReader = () => Promise<
  { card: Card } & Pick<RegistrationOptions, 'endpoint' | 'fetchedFrom' | 'visibility' | 'scopes'>
>;

type LeaseResponse = { warnings?: Warning[] } | undefined;

interface ActiveLease {
  leaseId: string;
  instanceId: string;
  fingerprint: string;
  replaceableAt: number;
}

/** Keeps an instance registered, in the background. It does not keep the process alive. */
export class Announcement {
  private readonly firstRegistration = Promise.withResolvers<Registered>();
  /** Resolves with the first registration, or rejects with an earlier rejection. Awaiting is optional. */
  readonly registered: Promise<Registered> = this.firstRegistration.promise;
  private readonly listeners: Pick<AnnounceOptions, 'onRegistered' | 'onError'>;
  private readonly options: RegistrationOptions;
  private readonly namespace?: string;
  private readonly warningLog: WarningLog;
  private readonly intervalMs: number;
  private readonly stopController = new AbortController();
  private readonly requestController = new AbortController();
  private readonly cancelShutdown?: () => void;
  private readonly health?: HealthMonitor;
  private startupDeadline: number;
  private withdrawal?: Promise<void>;
  private pendingRegistration?: Promise<void>;
  private activeLease?: ActiveLease;
  private lastErrorMessage?: string;

  constructor(
    private readonly connection: Connection,
    private readonly readCard: CardReader,
    {
      healthCheck,
      onRegistered = logRegistration,
      onError,
      onWarning,
      withdrawOnExit = true,
      namespace,
      ...options
    }: AnnounceOptions,
  ) {
    const ttl = options.ttl ?? DEFAULT_TTL_SECONDS;
    this.listeners = { onRegistered, onError };
    this.namespace = namespace;
    this.warningLog = new WarningLog(onWarning);
    this.options = { ...options, ttl };
    this.intervalMs = Math.min((ttl * 1000) / RENEWALS_PER_TTL, MAX_RENEWAL_INTERVAL_MS);
    this.startupDeadline = performance.now() + Math.min(ttl * 1000, MAX_STARTUP_MS);
    if (healthCheck !== undefined) {
      const timeoutMs = Math.min(ttl * 1000, MAX_HEALTH_CHECK_MS);
      this.health = new HealthMonitor(healthCheck, timeoutMs, this.stopController.signal);
    }
    this.registered.catch(() => undefined);
    if (withdrawOnExit) {
      this.cancelShutdown = releaseOnShutdown({
        withdraw: () => this.withdraw(),
        takeReleaseRequest: () => this.takeReleaseRequest(),
      });
    }
    void this.runRenewalLoop();
  }

  /** Releases the lease within 3 s and never throws. A lease that was not released expires. */
  withdraw(): Promise<void> {
    return (this.withdrawal ??= this.stop());
  }

  private async stop(): Promise<void> {
    this.stopController.abort();
    // The lease id of a pending registration is known only after it completes.
    const released = Promise.allSettled([this.pendingRegistration]).then(
      () => this.activeLease && this.releaseLease(this.activeLease.leaseId),
    );
    await Promise.race([
      released,
      sleep(RELEASE_TIMEOUT_MS, { signal: this.requestController.signal }),
    ]);
    this.requestController.abort();
    this.cancelShutdown?.();
    this.firstRegistration.reject(
      new RollcallError(
        'withdrawn',
        'The announcement was withdrawn before its first registration.',
      ),
    );
  }

  private takeReleaseRequest(): BlockingRequest | undefined {
    const { activeLease } = this;
    this.stopController.abort();
    this.activeLease = undefined;
    return (
      activeLease && this.connection.toBlockingRequest('DELETE', `/leases/${activeLease.leaseId}`)
    );
  }

  private async runRenewalLoop(): Promise<void> {
    const { signal } = this.stopController;
    let failureCount = 0;
    while (!signal.aborted) {
      let delayMs = addJitter(this.intervalMs);
      try {
        await this.ensureRegistered();
        failureCount = 0;
        this.lastErrorMessage = undefined;
        // The deadline is cleared once the health check has passed.
        if (performance.now() < this.startupDeadline) delayMs = STARTUP_RETRY_MS;
      } catch (thrown) {
        const error = toRollcallError(thrown);
        if (!error.isRefusal && performance.now() < this.startupDeadline) {
          delayMs = STARTUP_RETRY_MS;
        } else {
          if (!signal.aborted) this.reportError(error);
          delayMs = getBackoffMs(
            ++failureCount,
            this.getMaxRetryMs(error),
            error.retryAfterSeconds,
          );
        }
      }
      await sleep(delayMs, { signal, ref: false });
    }
  }

  private getMaxRetryMs({ isRefusal }: RollcallError): number {
    if (!isRefusal) return Math.min(this.intervalMs, MAX_RETRY_MS);
    // An active lease must be renewed before it expires.
    return this.activeLease ? this.intervalMs : MAX_REJECTION_RETRY_MS;
  }

  private async ensureRegistered(): Promise<void> {
    const { card, endpoint, fetchedFrom, visibility, scopes } = await this.readCard();
    const options = {
      ...this.options,
      endpoint: this.options.endpoint ?? endpoint,
      fetchedFrom: this.options.fetchedFrom ?? fetchedFrom,
      visibility: this.options.visibility ?? visibility,
      scopes: this.options.scopes ?? scopes,
    };
    const failure = await this.health?.getFailure(this.activeLease && this.intervalMs / 4);
    if (this.stopController.signal.aborted) return;
    // Renew first, so that the previous card stays registered if the new one is rejected.
    if (this.activeLease && !(await this.renewLease(this.activeLease, failure)))
      this.activeLease = undefined;
    const { activeLease } = this;
    if (failure === undefined) this.startupDeadline = 0;
    const getFingerprint = (): string => computeFingerprint(buildRegistrationBody(card, options));
    const isCurrent =
      activeLease &&
      (Date.now() < activeLease.replaceableAt || activeLease.fingerprint === getFingerprint());
    if (isCurrent || this.stopController.signal.aborted) return;
    // Without a report, the new lease of a failing agent would be listed as healthy.
    const report = failure === undefined ? undefined : buildReport(failure);
    const body = buildRegistrationBody(card, { ...options, report });
    await (this.pendingRegistration = this.replaceRegistration(body, getFingerprint()));
  }

  private async replaceRegistration(body: string, fingerprint: string): Promise<void> {
    const previousLease = this.activeLease;
    const registered = await sendRegistration(this.connection, body, {
      namespace: this.namespace,
      signal: this.requestController.signal,
    });
    this.activeLease = {
      leaseId: registered.lease?.id ?? '',
      instanceId: registered.instanceId,
      fingerprint,
      replaceableAt: previousLease ? Date.now() + MIN_CARD_CHANGE_INTERVAL_MS : 0,
    };
    if (previousLease) await this.releaseLease(previousLease.leaseId);
    this.firstRegistration.resolve(registered);
    this.listeners.onRegistered?.(registered);
    this.warningLog.update(registered.instanceId, registered.warnings);
  }

  /** Returns false if the registry responds with `lease_not_found`. */
  private async renewLease(
    { leaseId, instanceId }: ActiveLease,
    failure?: string,
  ): Promise<boolean> {
    try {
      const renewal = await this.sendLeaseRequest(
        'PUT',
        leaseId,
        this.health && buildReport(failure),
      );
      this.warningLog.update(instanceId, renewal?.warnings);
      this.warningLog.updateHealth(instanceId, failure);
      return true;
    } catch (error) {
      if (error instanceof RollcallError && error.code === 'lease_not_found') return false;
      throw error;
    }
  }

  private async releaseLease(leaseId: string): Promise<void> {
    await this.sendLeaseRequest('DELETE', leaseId).catch(() => undefined);
  }

  private sendLeaseRequest(method: string, leaseId: string, body?: object): Promise<LeaseResponse> {
    return this.connection.send({
      method,
      path: `/leases/${leaseId}`,
      ...(body && { headers: JSON_HEADERS, body: JSON.stringify(body) }),
      // Leaves time to fail over to another replica before the lease expires.
      timeoutMs: Math.max(this.intervalMs / 2, MIN_RENEWAL_TIMEOUT_MS),
      signal: this.requestController.signal,
      read: readJson<LeaseResponse>,
    });
  }

  private reportError(error: RollcallError): void {
    if (error.isRefusal) this.firstRegistration.reject(error);
    if (error.message === this.lastErrorMessage) return;
    this.lastErrorMessage = error.message;
    (this.listeners.onError ?? writeToStandardError)(error);
  }
}

export function sendRegistration(
  connection: Connection,
  body: string,
  { namespace, signal }: { namespace?: string; signal?: AbortSignal },
): Promise<Registered> {
  return connection.send({
    method: 'POST',
    path: withNamespace('/agents', namespace),
    headers: JSON_HEADERS,
    body,
    signal,
    isIdempotent: true,
    read: readJson<Registered>,
  });
}

function buildReport(failure: string | undefined): object {
  return { health: failure === undefined ? 'healthy' : 'unhealthy', message: failure };
}

function logRegistration({ agent, instanceId }: Registered): void {
  console.error(`rollcall: Registered ${getAgentKey(agent)} as instance ${instanceId}.`);
}

function writeToStandardError({ isRefusal, code, message }: RollcallError): void {
  console.error(
    isRefusal
      ? `rollcall: the registration was REFUSED (${code}). ${message}`
      : `rollcall: ${message} Retrying in the background.`,
  );
}
