import type { Health } from '../domain/agents/agent.js';
import { isDisproof, type CardEvidence } from './card-evidence.js';
import type { ProbeOutcome } from './probe-outcome.js';

/** Keeps the card check below a fifth of the probe requests, whatever the two intervals are. */
export const PROBES_PER_CARD_REQUEST = 6;

export interface CheckConditions {
  /** The outcome of the current probe's request: a pass, or undecided. */
  outcome: ProbeOutcome;
  /** The time since which `evidence` counts as fresh: one card refresh interval ago. */
  freshSince: number;
  /** The number of requests that a check is expected to take. */
  requestCount: number;
  /** True if the card refresher fetches the same URL, and passes its results to `observe`. */
  isRefreshed: boolean;
}

/** The latest card evidence of one instance, and the policy for when to fetch its card again. */
export class CardCheck {
  evidence?: CardEvidence;
  /** Where a search last found a card for the endpoint. */
  discoveredUrl?: string;
  private probeCount = 0;
  /** The `reason` of the undecided outcome that `evidence` was fetched for. */
  private undecidedReason?: string;

  /** Without `checkedAt`, the next probe checks the card. */
  constructor(private checkedAt?: number) {}

  /** True if the last check ended in neither an error nor a 429. */
  get isConclusive(): boolean {
    return this.evidence !== undefined && !isInconclusive(this.evidence);
  }

  /** True if the instance or its response has changed, so that `evidence` cannot be relied on. */
  isRequired(outcome: ProbeOutcome, health: Health): boolean {
    return (
      health !== 'healthy' ||
      this.checkedAt === undefined ||
      (outcome.isUndecided === true && outcome.reason !== this.undecidedReason)
    );
  }

  /** Counts a probe of a steady instance, and returns true if it should also check the card. */
  countProbe({ outcome, freshSince, requestCount, isRefreshed }: CheckConditions): boolean {
    const budget = ++this.probeCount / (PROBES_PER_CARD_REQUEST * requestCount);
    // The card is the only proof behind an undecided outcome, so it is fetched as often as the
    // budget allows. The factor 2 lets a refresh at the default intervals come first.
    if (outcome.isUndecided) return budget >= (isRefreshed ? 2 : 1);
    const isStale = (this.checkedAt ?? -Infinity) <= freshSince || isInconclusive(this.evidence);
    return !isRefreshed && budget >= 1 && isStale;
  }

  /** Records the check that followed `outcome`. */
  record(evidence: CardEvidence, outcome: ProbeOutcome, health: Health, now: number): void {
    this.observe(evidence, health);
    this.checkedAt = now;
    this.undecidedReason = outcome.isUndecided && outcome.reason;
  }

  /** Records a fetch of the card, by the check or by the card refresher. */
  observe(evidence: CardEvidence, health: Health): void {
    this.probeCount = 0;
    // A failed fetch must not make an instance healthy that an earlier card has disproved.
    if (isInconclusive(evidence) && health === 'unhealthy' && isDisproof(this.evidence)) return;
    if (evidence.kind !== 'throttled' || this.evidence?.kind !== 'own') this.evidence = evidence;
  }

  /** Call after a failed probe: another process may have the address when it next responds. */
  invalidate(): void {
    this.checkedAt = undefined;
  }
}

function isInconclusive(evidence: CardEvidence | undefined): boolean {
  return evidence?.kind === 'error' || evidence?.kind === 'throttled';
}
