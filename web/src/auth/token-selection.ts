/** The members of a token response that can supply a bearer token. */
export interface IssuedTokens {
  access_token: string;
  id_token?: string;
  expires_in?: number;
}

export interface SelectedToken {
  token: string;
  lifetimeSeconds?: number;
}

interface Claims {
  aud?: string | string[];
  iat?: number;
  exp?: number;
}

/**
 * Selects the ID token if only it is a JWT for `audience`, as with a provider whose access tokens
 * are opaque. Returns undefined if the registry can verify neither token.
 */
export function selectToken(tokens: IssuedTokens, audience?: string[]): SelectedToken | undefined {
  const accessToken = { token: tokens.access_token, lifetimeSeconds: tokens.expires_in };
  const accessClaims = decodeClaims(tokens.access_token);
  if (!audience || hasAudience(accessClaims, audience)) return accessToken;

  const { id_token: token = '' } = tokens;
  const claims = decodeClaims(token);
  // `expires_in` is the lifetime of the access token.
  if (hasAudience(claims, audience))
    return { token, lifetimeSeconds: Number(claims?.exp) - Number(claims?.iat) };
  // The registry's error for a JWT names the claim that does not match.
  return accessClaims && accessToken;
}

function hasAudience(claims: Claims | undefined, audience: string[]): boolean {
  return [claims?.aud ?? []].flat().some((value) => audience.includes(value));
}

/** The claims are unverified: they only select the token that the registry verifies. */
function decodeClaims(token: string): Claims | undefined {
  try {
    const [, payload = ''] = token.split('.');
    const json = atob(payload.replaceAll('-', '+').replaceAll('_', '/'));
    const bytes = Uint8Array.from(json, (character) => character.charCodeAt(0));
    return (JSON.parse(new TextDecoder().decode(bytes)) as Claims | null) ?? undefined;
  } catch {
    return undefined;
  }
}
