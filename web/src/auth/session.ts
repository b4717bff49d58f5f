import { getJson } from '../api/client.js';
import { readJson, sendRequest, toApiError } from '../api/http.js';
import type { BuiltInScope, IdentityView, SignIn } from '../api/types.js';
import { navigate, route, withQuery } from '../router.js';
import { Store, useStore } from '../store.js';
import { BUILT_IN_ISSUER, credentials, clearCredentials, signInAt } from './credentials.js';
import { CALLBACK_PATH, handleProviderCallback } from './oidc.js';
import { revokeRefreshToken } from './revocation.js';

const RETRY_MS = 3000;

export interface Session {
  /** Absent until the first response from the registry. */
  options?: SignIn;
  /** Absent for an anonymous user. */
  identity?: IdentityView;
  /** The error message, if the session could not be loaded. */
  error?: string;
}

export const session = new Store<Session>({});
/** The message on the sign-in page after a session ends or a sign-in fails. */
export const signInNotice = new Store<string | undefined>(undefined);

export async function startSession(): Promise<void> {
  await completeSignInFromUrl();
  let lastSignedInAt = credentials.value?.signedInAt;
  credentials.subscribe(() => {
    if (lastSignedInAt === credentials.value?.signedInAt) return;
    lastSignedInAt = credentials.value?.signedInAt;
    signInNotice.set(lastSignedInAt ? undefined : 'Your session has ended.');
    void loadSession();
  });
  // Opening a sign-in link in a tab that shows the dashboard changes only the URL fragment.
  addEventListener('hashchange', () => void completeSignInFromUrl());
  await loadSession();
}

/** Completes a sign-in from a one-time link or from a provider's callback. */
async function completeSignInFromUrl(): Promise<void> {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  try {
    if (route.value.segments[0] === CALLBACK_PATH) {
      await handleProviderCallback(route.value.query);
    } else if (code) {
      navigate(withQuery(), { replace: true });
      await signInAt(BUILT_IN_ISSUER, { grant_type: 'urn:rollcall:sign-in-link', code });
    }
  } catch (error) {
    if (!credentials.value) signInNotice.set(toApiError(error).message);
  }
}

async function loadSession(): Promise<void> {
  const initialSignedInAt = credentials.value?.signedInAt;
  try {
    const [options, identity] = await Promise.all([
      readJson<SignIn>(sendRequest('auth/sign-in')),
      fetchIdentity(),
    ]);
    if (initialSignedInAt === credentials.value?.signedInAt || !credentials.value)
      session.set({ options, identity });
  } catch (error) {
    session.set({ error: toApiError(error).message });
    setTimeout(() => void loadSession(), RETRY_MS);
  }
}

async function fetchIdentity(): Promise<IdentityView | undefined> {
  // Without a token, only a client certificate can identify the caller.
  if (!credentials.value && location.protocol !== 'https:') return undefined;
  try {
    return await getJson<IdentityView>('auth/me');
  } catch (thrown) {
    const error = toApiError(thrown);
    if (!error.isRejection) throw error;
    if (!credentials.value) return undefined;
    clearCredentials();
    signInNotice.set(error.message);
    return undefined;
  }
}

/** The secret is exchanged for a session, and is not kept. */
export function signInWithSecret(id: string, secret: string): Promise<void> {
  const grant = { grant_type: 'client_credentials', client_id: id, client_secret: secret };
  return signInAt(BUILT_IN_ISSUER, { ...grant, session: 'true' });
}

/** Deletes the stored credentials first, so that a request that hangs cannot leave them behind. */
export async function signOut(): Promise<void> {
  const { issuer, refreshToken } = credentials.value ?? {};
  clearCredentials();
  signInNotice.set(undefined);
  if (!issuer || !refreshToken) return;
  try {
    await revokeRefreshToken(issuer, refreshToken);
  } catch (error) {
    if (credentials.value) return;
    signInNotice.set(
      `This browser is signed out, but the refresh token was not revoked: ${toApiError(error).message}`,
    );
  }
}

export interface Permissions {
  hasScope: (scope: BuiltInScope) => boolean;
  canManage: (owner: string) => boolean;
}

/** Determines which controls are shown. The registry enforces authorization. */
export function usePermissions(): Permissions {
  const { identity } = useStore(session);
  const hasScope = (scope: BuiltInScope): boolean =>
    identity?.scopes.some((granted) => granted === scope || granted === 'admin') ?? false;
  return {
    hasScope,
    canManage: (owner) =>
      hasScope('admin') || (hasScope('agents:write') && identity?.owner === owner),
  };
}
