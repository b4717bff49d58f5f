import { domainToASCII } from 'node:url';
import { parseAddress } from '../../common/networks.js';
import { quote } from '../../common/text.js';
import { isComplete, type ValidSignature, type Verification } from './verification.js';

export const TRUST_STATES = ['verified', 'partial', 'untrusted', 'unsigned'] as const;
export type TrustState = (typeof TRUST_STATES)[number];

const MAX_PATHS_IN_REASON = 3;

export interface Trust {
  state: TrustState;
  reason: string;
  /** The signature that determined a `verified` or `partial` state. */
  signature?: ValidSignature;
}

/** The current configuration of an enrolled signer. */
export interface CurrentSigner {
  name: string;
  domains: readonly string[];
  /**
   * The owners that may register its cards at undeclared endpoints. Absent until a 0.1.0
   * attestation is renewed.
   */
  owners?: readonly string[];
  /** The thumbprints of the unexpired keys. */
  thumbprints: readonly string[];
}

/**
 * Evaluates the trust of an instance at `host`. Removing a key or a domain from `signers` lowers it
 * without re-verification. `claimant` is the agent's owner, if only the registration associates the
 * endpoint with the card.
 */
export function evaluateTrust(
  verification: Verification,
  host: string,
  signers: readonly CurrentSigner[],
  claimant?: string,
): Trust {
  switch (verification.outcome) {
    case 'unsigned':
      return { state: 'unsigned', reason: 'The card has no signature.' };
    case 'unknown_key':
      return { state: 'untrusted', reason: 'No enrolled key signed the card.' };
    case 'invalid':
      return { state: 'untrusted', reason: describeFailure(verification) };
    case 'valid':
      return selectHighestTrust(verification.signatures, host, signers, claimant);
  }
}

export function describeFailure(failure: Verification & { outcome: 'invalid' }): string {
  const { kid, signer, reason } = failure;
  return `The card names the key ${quote(kid)} of ${quote(signer)} and fails under it. ${reason}`;
}

/** Explains why `isComplete` is false for a signature. */
export function describeCoverageGaps({ blocking, signer }: ValidSignature): string {
  const subject = `The signature of ${quote(signer)}`;
  if (blocking.length === 0)
    return `${subject} is marked as partial, and the full one made with it is missing or fails.`;
  const paths = blocking.slice(0, MAX_PATHS_IN_REASON).map(quote).join(', ');
  return `${subject} does not cover ${paths}${blocking.length > MAX_PATHS_IN_REASON ? ' and more' : ''}.`;
}

/** True if `host` is `domain` or a subdomain of it. An IP address matches only itself. */
export function isWithinDomain(host: string, domain: string): boolean {
  const address = parseAddress(host);
  if (address) return address.toString() === parseAddress(domain)?.toString();
  const [name = '', parent = ''] = [host, domain].map((text) =>
    domainToASCII(text).replace(/\.$/, ''),
  );
  return parent !== '' && (name === parent || name.endsWith(`.${parent}`));
}

function selectHighestTrust(
  signatures: ValidSignature[],
  host: string,
  signers: readonly CurrentSigner[],
  claimant: string | undefined,
): Trust {
  const candidates = signatures.flatMap((signature) => {
    const signer = signers.find(({ name }) => name === signature.signer);
    if (!signer?.thumbprints.includes(signature.thumbprint)) return [];
    return {
      signature,
      ownsHost: signer.domains.some((domain) => isWithinDomain(host, domain)),
      acceptsClaimant: claimant === undefined || (signer.owners?.includes(claimant) ?? true),
    };
  });
  const completeCandidates = candidates.filter(({ signature }) => isComplete(signature));
  const best =
    completeCandidates.find(({ ownsHost, acceptsClaimant }) => ownsHost && acceptsClaimant) ??
    completeCandidates.find(({ ownsHost }) => ownsHost) ??
    completeCandidates[0] ??
    candidates[0];
  if (!best) {
    return { state: 'untrusted', reason: 'The key that signed the card was removed or expired.' };
  }

  const { signature, ownsHost, acceptsClaimant } = best;
  const signer = quote(signature.signer);
  const reasons = [
    ...(isComplete(signature) ? [] : [describeCoverageGaps(signature)]),
    ...(ownsHost ? [] : [`${quote(host)} is outside the domains of ${signer}.`]),
    ...(acceptsClaimant
      ? []
      : [
          `The card does not declare this endpoint, and ${quote(claimant ?? '')} is not one of the "owners" of ${signer}.`,
        ]),
  ];
  if (reasons.length > 0) return { state: 'partial', reason: reasons.join(' '), signature };
  const reason = `Signed by ${signer} with the key ${quote(signature.kid)}.`;
  return { state: 'verified', reason, signature };
}
