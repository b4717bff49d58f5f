import { credentials, getToken, renewToken } from '../auth/credentials.js';
import { ApiError, readJson, sendRequest } from './http.js';

interface ApiRequestInit extends RequestInit {
  headers?: Record<string, string>;
}

/** Calls the API with the current token. After a 401, it renews the token and retries once. */
export async function callApi(path: string, init: ApiRequestInit = {}): Promise<Response> {
  const sendWithToken = (token?: string): Promise<Response> =>
    sendRequest(path, {
      ...init,
      headers: { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) },
    });
  const token = await getToken();
  try {
    return await sendWithToken(token);
  } catch (error) {
    if (!token || !(error instanceof ApiError) || error.status !== 401) throw error;
    const renewedToken = credentials.value?.token === token ? await renewToken() : await getToken();
    return sendWithToken(renewedToken);
  }
}

export function getJson<ResponseBody>(path: string): Promise<ResponseBody> {
  return readJson(callApi(path));
}

export function sendMutation(
  method: 'POST' | 'PATCH' | 'DELETE',
  path: string,
  body?: object,
): Promise<Response> {
  return callApi(path, { method, body: JSON.stringify(body) });
}

export function getCardPath(id: string, digest: string): string {
  return `agents/${id}/card?digest=${encodeURIComponent(digest)}`;
}

export async function getText(path: string): Promise<string> {
  return (await callApi(path)).text();
}
