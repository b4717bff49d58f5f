import { AgentCard } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
  type Client,
  type ClientConfig,
} from '@a2a-js/sdk/client';

const legacyCompat = { enabled: true };

export const SUPPORTED_BINDINGS = ['JSONRPC', 'HTTP+JSON'];

export interface Address {
  url: string;
  tenant?: string;
  binding: string;
  protocolVersion: string;
}

/** Uses the instance's `url`, because the URL in `card` may be a load balancer's or `localhost`. */
export function createSdkClient(
  { url, tenant = '', binding, protocolVersion }: Address,
  card: unknown,
  fetchImpl: typeof fetch,
  clientConfig?: ClientConfig,
): Promise<Client> {
  const factory = new ClientFactory({
    transports: [
      new JsonRpcTransportFactory({ fetchImpl, legacyCompat }),
      new RestTransportFactory({ fetchImpl, legacyCompat }),
    ],
    clientConfig,
  });
  // The SDK would use the methods of 1.0 for a version below 0.3.
  const version = protocolVersion.startsWith('0.') ? '0.3' : protocolVersion;
  return factory.createFromAgentCard({
    ...toSdkCard(card),
    supportedInterfaces: [{ url, tenant, protocolBinding: binding, protocolVersion: version }],
  });
}

function toSdkCard(card: unknown): AgentCard {
  try {
    const normalised = new DefaultAgentCardResolver({ legacyCompat }).normalizeAgentCard(card);
    return normalised === card ? AgentCard.fromJSON(card) : normalised;
  } catch {
    // The registry accepts cards that the SDK cannot parse; those agents are still callable.
    return AgentCard.fromJSON({});
  }
}
