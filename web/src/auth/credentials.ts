import { ApiError, readJson, sendRequest } from '../api/http.js';
import type { TokenResponse } from '../api/types.js';
import { UI_ROOT } from '../router.js';
import { Store } from '../store.js';
import { selectToken } from './token-selection.js';

const STORAGE_KEY = `rollcall.credentials ${UI_ROOT.pathname}`;
/** A token is renewed after this fraction of its lifetime. */
const RENEWAL_LIFETIME_FRACTION = 0.9;
const OPAQUE_TOKEN_MESSAGE =
  'The provider issued an opaque access token, which the registry cannot verify. In ROLLCALL_IDENTITY_FILE, either request a JWT with signIn.parameters, or set allowIdTokens and add signIn.clientId to the audience.';

/** A token endpoint, and the parameters of every request to it. */
export interface Issuer {
  endpoint: string;
  parameters: Record<string, string>;
  /** RFC 7009. Only an external provider has one. */
  revocationEndpoint?: string;
  /** The `aud` values that the registry accepts from an external provider. */
  audience?: string[];
}

export const BUILT_IN_ISSUER: Issuer = { endpoint: 'oauth2/token', parameters: {} };

interface Credentials {
  /** The same for all the tokens of one sign-in. */
  signedInAt: number;
  issuer: Issuer;
  token: string;
  renewAt: number | null;
  refreshToken?: string;
}

const loadCredentials = (): Credentials | undefined =>
  (JSON.parse(localStorage.getItem(STORAGE_KEY) ?? 'null') as Credentials | null) ?? undefined;

/** Shared by all tabs, so that signing in or out in one does so in the rest. */
export const credentials = new Store(loadCredentials());
addEventListener('storage', ({ key }) => {
  if (key === STORAGE_KEY || key === null) credentials.set(loadCredentials());
});

function saveCredentials(next: Credentials | undefined): void {
  localStorage.setItem(STORAGE_KEY, JSON.stringify(next ?? null));
  credentials.set(next);
}

export function clearCredentials(): void {
  saveCredentials(undefined);
}

export async function signInAt(issuer: Issuer, grant: Record<string, string>): Promise<void> {
  saveCredentials({ signedInAt: Date.now(), issuer, ...(await requestToken(issuer, grant)) });
}

export async function getToken(): Promise<string | undefined> {
  const { token, renewAt, refreshToken } = credentials.value ?? {};
  return refreshToken && renewAt && Date.now() >= renewAt ? renewToken() : token;
}

let pendingRenewal: Promise<string | undefined> | undefined;

/** Signs out if the issuer rejects the refresh token. If it is unreachable, the credentials are kept. */
export function renewToken(): Promise<string | undefined> {
  return (pendingRenewal ??= exchangeRefreshToken().finally(() => (pendingRenewal = undefined)));
}

async function exchangeRefreshToken(): Promise<string | undefined> {
  const previous = credentials.value;
  const isUnchanged = (): boolean => credentials.value?.token === previous?.token;
  try {
    if (!previous?.refreshToken) throw new ApiError('The token has expired.', 401);
    const grant = { grant_type: 'refresh_token', refresh_token: previous.refreshToken };
    const renewed = await requestToken(previous.issuer, grant);
    if (isUnchanged())
      saveCredentials({
        ...previous,
        ...renewed,
        refreshToken: renewed.refreshToken ?? previous.refreshToken,
      });
  } catch (error) {
    if (!(error instanceof ApiError && error.isRejection)) throw error;
    if (isUnchanged()) clearCredentials();
  }
  return credentials.value?.token;
}

export async function requestToken(
  { endpoint, parameters, audience }: Issuer,
  grant: Record<string, string>,
  signal?: AbortSignal,
): Promise<Pick<Credentials, 'token' | 'renewAt' | 'refreshToken'>> {
  const body = new URLSearchParams({ ...parameters, ...grant });
  const response = await readJson<TokenResponse>(
    sendRequest(endpoint, { method: 'POST', body, signal }),
  );
  const selected = selectToken(response, audience);
  if (!selected) throw new ApiError(OPAQUE_TOKEN_MESSAGE, 401);
  const { token, lifetimeSeconds } = selected;
  return {
    token,
    renewAt: lifetimeSeconds
      ? Date.now() + lifetimeSeconds * 1000 * RENEWAL_LIFETIME_FRACTION
      : null,
    refreshToken: response.refresh_token,
  };
}
