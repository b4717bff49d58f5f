import { isKeyUnexpired, type PublicKey } from '../domain/signatures/keys.js';
import type { CurrentSigner } from '../domain/signatures/trust.js';
import type { EnrolledKey } from '../domain/signatures/verify-card.js';
import { appliesToAgent } from '../domain/agents/namespace.js';

/** A publisher whose signatures are trusted for agents in `domains`. */
export interface Signer {
  id: string;
  /** If set, it verifies cards only in this namespace. */
  namespace?: string;
  domains: string[];
  /** The owners that may register its cards at undeclared endpoints. None if absent. */
  owners?: string[];
  /**
   * Pinned, or the last set fetched from `jwksUrl`. Stored, so that they survive an outage there.
   */
  keys: PublicKey[];
  jwksUrl: string | null;
  refreshInterval: number;
  fetchError: { message: string; since: string } | null;
}

/** The keys that are unexpired at `now`, indexed by `kid`. */
export class Keyring {
  /** The period between two key expiries, in milliseconds since the epoch. */
  private readonly validFrom: number = -Infinity;
  private readonly validUntil: number = Infinity;
  private readonly entriesByKid = new Map<string, { signer: Signer; key: PublicKey }[]>();

  constructor(signers: Signer[], now: number) {
    for (const signer of signers) {
      for (const key of signer.keys) {
        const expiresAt = (key.jwk.exp ?? Infinity) * 1000;
        if (isKeyUnexpired(key.jwk, now)) {
          this.entriesByKid.getOrInsertComputed(key.jwk.kid, () => []).push({ signer, key });
          this.validUntil = Math.min(this.validUntil, expiresAt);
        } else this.validFrom = Math.max(this.validFrom, expiresAt);
      }
    }
  }

  /** False once a key has expired, or a backward clock step has made an expired key valid again. */
  isValidAt(now: number): boolean {
    return this.validFrom <= now && now < this.validUntil;
  }

  getKeys(kids: string[], agentKey: string): EnrolledKey[] {
    return this.findEntries(kids, agentKey).map(({ signer, key }) => ({
      signer: signer.id,
      jwk: key.jwk,
    }));
  }

  /** Returns all signer data that affects the trust of a card that references `kids`. */
  getSigners(kids: string[], agentKey: string): CurrentSigner[] {
    const signers = new Map<string, CurrentSigner & { thumbprints: string[] }>();
    for (const {
      signer: { id, domains, owners = [] },
      key,
    } of this.findEntries(kids, agentKey)) {
      signers
        .getOrInsertComputed(id, () => ({ name: id, domains, owners, thumbprints: [] }))
        .thumbprints.push(key.thumbprint);
    }
    return [...signers.values()];
  }

  private findEntries(kids: string[], agentKey: string): { signer: Signer; key: PublicKey }[] {
    return kids
      .flatMap((kid) => this.entriesByKid.get(kid) ?? [])
      .filter(({ signer }) => appliesToAgent(signer, agentKey));
  }
}
