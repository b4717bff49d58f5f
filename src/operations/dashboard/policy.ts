/**
 * The page shows text from cards, so it may load only its own files. It may call only the registry,
 * and the token endpoints of the issuers that it signs in with.
 */
export function buildContentSecurityPolicy(tokenEndpoints: string[]): string {
  const origins = new Set(tokenEndpoints.map((endpoint) => new URL(endpoint).origin));
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    ["connect-src 'self'", ...origins].join(' '),
    "base-uri 'self'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}
