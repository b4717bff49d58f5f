import type { Card } from '../cards/card.js';
import { parseJson, type JsonObject } from '../cards/document.js';
import { Field } from '../cards/field.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { describeFailure, describeCoverageGaps } from '../signatures/trust.js';
import { isComplete, type Verification } from '../signatures/verification.js';
import { auditCard, checkSchemeUrl } from './audit.js';
import { findBreakingChanges } from './breaking-changes.js';
import { findDeviations } from './deviations.js';
import { createFinding, SEVERITIES, type Finding } from './finding.js';
import { checkHiddenCharacters, escapeHiddenCharacters } from './hidden-characters.js';
import { redactSecrets, checkSecrets } from './secrets.js';
import { visitTexts } from './texts.js';

/** Applies to each pair of severity and code, so that one kind never displaces another. */
export const MAX_FINDINGS_PER_KIND = 20;

const TEXT_CHECKS = [checkSecrets, checkHiddenCharacters, checkSchemeUrl];

export interface FindingContext {
  /** The revision that this card replaced. */
  previous?: Card;
  /** True if the agent returned to this signed card after a newer one. */
  isRollback?: boolean;
  /** The registered endpoint, which may differ from the one that the card declares. */
  endpoint?: string;
  verification?: Verification;
}

/** Returns the findings for `card`, most severe first. Findings never reject a registration. */
export function collectFindings(card: Card, context: FindingContext = {}): Finding[] {
  const value = parseJson(card.text) as JsonObject;
  // `readCard` has already collected the parse warnings.
  const root = Field.createRoot(value, []);
  const findings: Finding[] = [];
  const countByKind = new Map<string, number>();
  function addFinding(finding: Finding | undefined): void {
    if (!finding) return;
    const kind = `${finding.severity} ${finding.code}`;
    const count = countByKind.get(kind) ?? 0;
    countByKind.set(kind, count + 1);
    if (count < MAX_FINDINGS_PER_KIND) findings.push(finding);
  }

  visitTexts(value, (text) => TEXT_CHECKS.forEach((check) => addFinding(check(text))));
  const { previous, endpoint } = context;
  [
    ...findDeviations(card, root),
    ...auditCard(card, root, endpoint),
    ...getSignatureFindings(card, context),
    ...(previous ? findBreakingChanges(previous, card, root) : []),
  ].forEach(addFinding);

  return findings
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
    .map((finding) => ({
      ...finding,
      path: sanitizeForDisplay(finding.path),
      message: sanitizeForDisplay(finding.message),
    }));
}

export const collectFindingsOffloaded = withOffload(collectFindings, (card, context) =>
  isSmallInput(card.text, context?.previous?.text),
);

/** Makes `text`, which may quote a card, safe for a log or a terminal. */
export function sanitizeForDisplay(text: string): string {
  return escapeHiddenCharacters(redactSecrets(text));
}

function* getSignatureFindings(
  card: Card,
  { verification, isRollback, previous }: FindingContext,
): Generator<Finding> {
  const path = 'signatures';
  if (isRollback) {
    const message = 'This is an older signed card. Its signature does not show that it is current.';
    yield createFinding('warning', 'rollback', path, message);
  }
  if (previous?.profile.signed && !card.profile.signed) {
    yield createFinding('warning', 'signature_removed', path, 'The previous card was signed.');
  }
  if (verification?.outcome === 'invalid') {
    yield createFinding('error', 'invalid_signature', path, describeFailure(verification));
  } else if (verification?.outcome === 'unknown_key') {
    yield createFinding('warning', 'unknown_signer', path, 'No enrolled key signed the card.');
  } else if (verification?.outcome === 'valid') {
    const { signatures } = verification;
    const best = signatures.find(isComplete) ?? signatures[0];
    if (!best) return;
    if (!isComplete(best))
      yield createFinding('warning', 'partial_signature', path, describeCoverageGaps(best));
    for (const uncovered of best.uncovered) {
      const severity = best.blocking.includes(uncovered) ? 'warning' : 'info';
      yield createFinding(
        severity,
        'unsigned_field',
        uncovered,
        'The signature does not cover this.',
      );
    }
  }
}
