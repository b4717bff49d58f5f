import { ApiError, sendRequest } from '../api/http.js';
import { BUILT_IN_ISSUER, requestToken, type Issuer } from './credentials.js';

const REVOCATION_TIMEOUT_MS = 5000;

/** Throws if `refreshToken` may still be valid. */
export async function revokeRefreshToken(issuer: Issuer, refreshToken: string): Promise<void> {
  const signal = AbortSignal.timeout(REVOCATION_TIMEOUT_MS);
  if (issuer.endpoint === BUILT_IN_ISSUER.endpoint) return closeSession(refreshToken, signal);
  if (!issuer.revocationEndpoint) throw new ApiError('The provider has no revocation endpoint.');
  const body = new URLSearchParams({
    client_id: issuer.parameters.client_id ?? '',
    token: refreshToken,
    token_type_hint: 'refresh_token',
  });
  await sendRequest(issuer.revocationEndpoint, { method: 'POST', body, signal });
}

async function closeSession(refreshToken: string, signal: AbortSignal): Promise<void> {
  try {
    // The stored access token may have expired.
    const grant = { grant_type: 'refresh_token', refresh_token: refreshToken };
    const { token } = await requestToken(BUILT_IN_ISSUER, grant, signal);
    const headers = { authorization: `Bearer ${token}` };
    await sendRequest(`auth/sessions/${refreshToken.split('.')[0]}`, {
      method: 'DELETE',
      headers,
      signal,
    });
  } catch (error) {
    // 400 is the OAuth error invalid_grant: the session has already ended.
    if (!(error instanceof ApiError && error.status === 400)) throw error;
  }
}
