type JsonValue = ReturnType<typeof JSON.parse>;

export interface ApiResponse {
  status: number;
  headers: Headers;
  text: string;
  body: JsonValue;
}

/** A client of Rollcall's HTTP API that authenticates with `token`, if set. */
export class Api {
  constructor(
    readonly url: string,
    readonly token?: string,
  ) {}

  /** Sends a string, `Uint8Array` or `URLSearchParams` `body` unchanged, and any other as JSON. */
  async request(
    method: string,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
  ): Promise<ApiResponse> {
    const isRaw =
      typeof body === 'string' || body instanceof Uint8Array || body instanceof URLSearchParams;
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...(this.token && { authorization: `Bearer ${this.token}` }),
        ...(body !== undefined && !isRaw && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: isRaw ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    const text = Buffer.from(await response.arrayBuffer()).toString();
    const isJson = text !== '' && response.headers.get('content-type')?.includes('json');
    // `trim` removes the byte order mark that a stored card may start with.
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text.trim()) : undefined,
    };
  }

  get(path: string, headers?: Record<string, string>): Promise<ApiResponse> {
    return this.request('GET', path, undefined, headers);
  }

  post(path: string, body?: unknown, headers?: Record<string, string>): Promise<ApiResponse> {
    return this.request('POST', path, body, headers);
  }

  put(path: string, body?: unknown): Promise<ApiResponse> {
    return this.request('PUT', path, body);
  }

  patch(path: string, body: unknown): Promise<ApiResponse> {
    return this.request('PATCH', path, body);
  }

  delete(path: string): Promise<ApiResponse> {
    return this.request('DELETE', path);
  }

  /** Registers an agent, by default with `probe: 'none'`. Throws on a status of 400 or above. */
  async register(body: object): Promise<JsonValue> {
    return assertSuccess(await this.post('/agents', { probe: 'none', ttl: 3600, ...body }));
  }

  /** Returns the agent ids of `GET /agents?<query>`, in response order. */
  async listAgentIds(query = ''): Promise<string[]> {
    const { agents } = assertSuccess(await this.get(`/agents?${query}`)) as {
      agents: { id: string }[];
    };
    return agents.map(({ id }) => id);
  }

  async getAgent(id: string): Promise<JsonValue> {
    return assertSuccess(await this.get(`/agents/${id}`));
  }

  async login(id: string, secret: string, scope = ''): Promise<Api> {
    const form = { grant_type: 'client_credentials', client_id: id, client_secret: secret, scope };
    const tokenResponse = assertSuccess(
      await this.post('/oauth2/token', new URLSearchParams(form)),
    ) as {
      access_token: string;
    };
    return new Api(this.url, tokenResponse.access_token);
  }
}

export function assertSuccess({ status, text, body }: ApiResponse): JsonValue {
  if (status >= 400) throw new Error(`HTTP ${status}: ${text}`);
  return body;
}
