import { createFinding, type Finding } from './finding.js';
import { getTextPath, type CardText } from './texts.js';

/** Each starts at a fixed prefix and has bounded repeats, so a search takes linear time. */
const SECRET_PATTERNS: [kind: string, pattern: RegExp][] = [
  ['a private key', /-----BEGIN [A-Z ]{0,20}PRIVATE KEY/],
  ['an AWS access key', /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/],
  ['a GitHub token', /\b(?:gh[pousr]_|github_pat_)\w{30,255}/],
  ['a GitLab token', /\bglpat-[\w-]{20,255}/],
  ['a Slack token', /\bxox[abeprs]-\d[\w-]{10,255}/],
  ['a Google API key', /\bAIza[\w-]{35}/],
  ['an API key', /(?<![\w-])(?:sk-|[sr]k_live_|hf_|npm_)(?=[\w-]{0,64}\d)[\w-]{24,255}/],
  ['a JSON Web Token', /(?<![\w-])eyJ[\w-]{8,2048}\.eyJ[\w-]{8,8192}\.[\w-]{16,2048}/],
  ['a credential', /\b(?:Bearer|Basic) (?=[\w.~+/-]{0,64}\d)[\w.~+/-]{20,2048}/],
  ['a password in a URL', /:\/\/[^\s/:@"]{0,128}:[^\s/@"]{1,256}@/],
  [
    'a key in a URL',
    /[?&](?:api[_-]?key|key|(?:access[_-]?)?token|(?:client[_-]?)?secret|password|sig)=[\w%.~+/-]{12,2048}/i,
  ],
];
const ANY_SECRET = new RegExp(SECRET_PATTERNS.map(([, { source }]) => source).join('|'), 'i');
const GLOBAL_SECRET_PATTERNS = SECRET_PATTERNS.map(
  ([kind, { source, flags }]) => [kind, new RegExp(source, `${flags}g`)] as const,
);
const SECRET_MEMBER =
  /(?:secret|password|passwd|(?:api|private|secret)[_-]?key|(?:access|auth|bearer|refresh|api)[_-]?token|^token|^credentials)$/i;
/** Matches one token with a digit, which excludes descriptions, header names and URLs. */
const SECRET_VALUE = /^(?!https?:|0x[\da-f]{40}$)(?=\D*\d)[^\s{}]{8,}$/i;
const PLACEHOLDER = /example|your[_-]|placeholder|redacted|changeme|x{4}|\*{3}|\.{3}|[<{]|:\$|^\$/i;

/** Cards are published, so a credential in one is leaked. The finding never contains the secret. */
export function checkSecrets(cardText: CardText): Finding | undefined {
  const kind = detectSecretKind(cardText);
  if (!kind) return undefined;
  const message = `This looks like ${kind}. Remove it from the card, and revoke it.`;
  return createFinding('error', 'secret', getTextPath(cardText), message);
}

export function containsSecret(text: string): boolean {
  return ANY_SECRET.test(text);
}

export function redactSecrets(text: string): string {
  return GLOBAL_SECRET_PATTERNS.reduce(
    (redacted, [, pattern]) => redacted.replace(pattern, '[secret]'),
    text,
  );
}

function detectSecretKind({ text, key }: CardText): string | undefined {
  if (ANY_SECRET.test(text)) {
    for (const [kind, pattern] of GLOBAL_SECRET_PATTERNS) {
      if (text.match(pattern)?.some((match) => !PLACEHOLDER.test(match))) return kind;
    }
  }
  if (key === 'd' && /^[\w-]{43,}$/.test(text)) return 'the private part of a JSON Web Key';
  const isNamedSecret = SECRET_MEMBER.test(key) && SECRET_VALUE.test(text);
  return isNamedSecret && !PLACEHOLDER.test(text) ? 'a credential' : undefined;
}
