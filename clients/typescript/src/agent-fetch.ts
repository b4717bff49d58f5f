import type { Dispatcher } from 'undici';
import { getErrorCode } from './errors.js';

const ALPN_REJECTED = 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL';

export interface AgentFetchOptions {
  fetch?: typeof fetch;
  /** Called when a response redirects the request, which was therefore delivered. */
  onRedirect?: () => void;
}

/**
 * `fetch` over HTTP/1.1, where an aborted request closes its connection. Over HTTP/2 it would leave
 * a silently dropped connection in use for up to two minutes. A host that accepts only HTTP/2 gets
 * a new connection for each request.
 */
export async function fetchFromAgent(
  input: string | URL | Request,
  init?: RequestInit,
  { fetch: fetchImpl = fetch, onRedirect }: AgentFetchOptions = {},
): Promise<Response> {
  // Imported on first use, because it would slow down the start of every CLI command.
  const { Agent, EnvHttpProxyAgent, getGlobalDispatcher } = await import('undici');
  let dispatchCount = 0;

  function fetchWith(base: Dispatcher, allowH2: boolean): Promise<Response> {
    dispatchCount = 0;
    const dispatch: Dispatcher['dispatch'] = (options, handler) => {
      if (++dispatchCount > 1) onRedirect?.();
      return base.dispatch({ ...options, allowH2 } as Dispatcher.DispatchOptions, handler);
    };
    return fetchImpl(input, { ...init, dispatcher: { dispatch } } as RequestInit);
  }

  try {
    return await fetchWith(getGlobalDispatcher(), false);
  } catch (error) {
    if (dispatchCount !== 1 || getErrorCode(error) !== ALPN_REJECTED) throw error;
  }
  const agent = process.env.NODE_USE_ENV_PROXY === '1' ? new EnvHttpProxyAgent() : new Agent();
  try {
    return await fetchWith(agent, true);
  } finally {
    // It closes once the response body has ended.
    void agent.close();
  }
}
