import type { SignInIssuer } from '../api/types.js';
import { navigate, UI_ROOT } from '../router.js';
import { signInAt } from './credentials.js';

const STORAGE_KEY = 'rollcall.authorisation';
export const CALLBACK_PATH = 'callback';
const REDIRECT_URI = new URL(CALLBACK_PATH, UI_ROOT).href;

/** Stored in sessionStorage during the redirect to the provider. */
interface PendingAuthorization {
  issuer: SignInIssuer;
  state: string;
  verifier: string;
  returnTo: string;
}

/** Starts the code flow with PKCE (RFC 7636). */
export async function redirectToProvider(issuer: SignInIssuer, returnTo: string): Promise<void> {
  if (!isSecureContext) throw new Error('Signing in with a provider needs the dashboard on https.');
  const pending: PendingAuthorization = {
    issuer,
    state: generateRandomString(),
    verifier: generateRandomString(),
    returnTo,
  };
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(pending.verifier));
  const url = new URL(issuer.authorizationEndpoint);
  const parameters = {
    ...issuer.parameters,
    response_type: 'code',
    client_id: issuer.clientId,
    redirect_uri: REDIRECT_URI,
    scope: issuer.scopes.join(' '),
    state: pending.state,
    code_challenge: encodeBase64Url(new Uint8Array(digest)),
    code_challenge_method: 'S256',
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(pending));
  location.assign(url);
}

export async function handleProviderCallback(callbackParameters: URLSearchParams): Promise<void> {
  const pending = JSON.parse(
    sessionStorage.getItem(STORAGE_KEY) ?? 'null',
  ) as PendingAuthorization | null;
  sessionStorage.removeItem(STORAGE_KEY);
  navigate(pending?.returnTo ?? '', { replace: true });

  // RFC 9207: `iss`, if present, must equal the issuer of the authorization request.
  const isIssuerMismatch =
    callbackParameters.has('iss') && callbackParameters.get('iss') !== pending?.issuer.issuer;
  if (pending?.state !== callbackParameters.get('state') || isIssuerMismatch) {
    throw new Error('That sign-in was not started on this page. Try again.');
  }
  const code = callbackParameters.get('code');
  if (!code)
    throw new Error(
      callbackParameters.get('error_description') ??
        callbackParameters.get('error') ??
        'The provider sent no code.',
    );

  const { tokenEndpoint, revocationEndpoint, parameters, clientId, audience } = pending.issuer;
  await signInAt(
    {
      endpoint: tokenEndpoint,
      revocationEndpoint,
      audience,
      parameters: { ...parameters, client_id: clientId },
    },
    {
      grant_type: 'authorization_code',
      code,
      redirect_uri: REDIRECT_URI,
      code_verifier: pending.verifier,
    },
  );
}

function generateRandomString(): string {
  return encodeBase64Url(crypto.getRandomValues(new Uint8Array(32)));
}

function encodeBase64Url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll('+', '-')
    .replaceAll('/', '_')
    .replaceAll('=', '');
}
