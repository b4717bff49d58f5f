import type { BlockingRequest } from './blocking-requests.js';
import { isAccessDenied, RollcallError } from './errors.js';
import { readJson } from './http.js';
import { withNamespace } from './namespace.js';
import { Replicas, type ApiRequest } from './replicas.js';
import { resolveSettings, type ConnectionOptions, type Settings } from './settings.js';

/** A token is refreshed after this fraction of its lifetime. */
const REFRESH_LIFETIME_FRACTION = 0.9;
const CREDENTIALS_HINT = 'Set ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET, or ROLLCALL_TOKEN.';

interface Login {
  token: string;
  refreshAt: number;
}

/** Sends authenticated requests. The token is sent only to the registry's URLs. */
export class Connection {
  readonly replicas: Replicas;
  private readonly settings: Settings;
  private login?: Login;
  private pendingLogin?: Promise<Login | undefined>;
  private lastAuthorization: Record<string, string> = {};

  constructor(options: ConnectionOptions) {
    this.settings = resolveSettings(options);
    this.replicas = new Replicas(this.settings.urls, this.settings.timeoutMs, this.settings.tls);
  }

  get namespace(): string | undefined {
    return this.settings.namespace;
  }

  async send<Result>(request: ApiRequest<Result>): Promise<Result> {
    const path = withNamespace(request.path, this.namespace);
    for (let attempt = 1; ; attempt++) {
      const token = await this.getToken(request.timeoutMs);
      this.lastAuthorization = token ? { authorization: `Bearer ${token}` } : {};
      const headers = { ...request.headers, ...this.lastAuthorization };
      try {
        return await this.replicas.send({ ...request, path, headers });
      } catch (error) {
        // A 403 is retried too: a token lacks the scopes that were granted after it was issued.
        if (!isAccessDenied(error)) throw error;
        if (!token) throw error.status === 401 ? createNoCredentialsError() : error;
        if (attempt > 1 || typeof this.settings.token === 'string') throw error;
        if (this.login?.token === token) this.login = undefined;
      }
    }
  }

  /** Reuses the last token, because a new one cannot be obtained synchronously. */
  toBlockingRequest(method: string, path: string): BlockingRequest {
    const urls = this.replicas.getOrderedUrls().map((url) => url + path);
    return { method, urls, headers: this.lastAuthorization, tls: this.settings.tls.lastMaterial };
  }

  /** Requests a new token. Empty `scopes` requests all of the client's scopes. */
  async issueToken(scopes: string[] = [], resource?: string): Promise<string> {
    const login = await this.logIn(scopes, undefined, resource);
    if (!login) throw createNoCredentialsError();
    return login.token;
  }

  private async getToken(timeoutMs?: number): Promise<string | undefined> {
    const { token } = this.settings;
    if (token) return typeof token === 'string' ? token : token();
    if (!this.login || Date.now() >= this.login.refreshAt) {
      this.pendingLogin ??= this.logIn([], timeoutMs).finally(
        () => (this.pendingLogin = undefined),
      );
      this.login = await this.pendingLogin;
    }
    return this.login?.token;
  }

  private async logIn(
    scopes: string[],
    timeoutMs?: number,
    resource?: string,
  ): Promise<Login | undefined> {
    const client = await this.settings.getCredentials();
    if (!client) return undefined;
    const response = await this.replicas.send({
      method: 'POST',
      path: '/oauth2/token',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams({
        grant_type: 'client_credentials',
        client_id: client.id,
        client_secret: client.secret,
        scope: scopes.join(' '),
        ...(resource !== undefined && { resource }),
      }).toString(),
      timeoutMs,
      isIdempotent: true,
      read: readJson<{ access_token: string; expires_in: number }>,
    });
    const refreshAt = Date.now() + response.expires_in * 1000 * REFRESH_LIFETIME_FRACTION;
    return { token: response.access_token, refreshAt };
  }
}

function createNoCredentialsError(): RollcallError {
  const message = `The registry requires credentials, but none are configured. ${CREDENTIALS_HINT}`;
  return new RollcallError('token_required', message, { status: 401 });
}
