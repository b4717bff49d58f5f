import type { Coverage } from './coverage.js';
import type { FormName } from './forms.js';

export interface ValidSignature extends Coverage {
  signer: string;
  kid: string;
  /** The RFC 7638 thumbprint of the key. */
  thumbprint: string;
  form: FormName;
  /** The signer marked the signature as partial, regardless of the card's current content. */
  declaredPartial?: true;
}

/**
 * The result of verifying a card with the keys enrolled at that time. It is stored with the card.
 */
export type Verification =
  | { outcome: 'unsigned' }
  | { outcome: 'unknown_key' }
  | { outcome: 'invalid'; signer: string; kid: string; reason: string }
  | { outcome: 'valid'; signatures: ValidSignature[] };

export function isComplete({ blocking, declaredPartial }: ValidSignature): boolean {
  return blocking.length === 0 && !declaredPartial;
}
