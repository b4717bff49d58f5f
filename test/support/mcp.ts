import {
  Client,
  ClientCredentialsProvider,
  StreamableHTTPClientTransport,
  type OAuthClientProvider,
  type Transport,
} from '@modelcontextprotocol/client';

/** Returns functions that connect the official MCP client, which is closed after each test. */
export function useMcpClients() {
  const clients: Client[] = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

  async function connect(transport: Transport, options?: ConstructorParameters<typeof Client>[1]) {
    const client = new Client({ name: 'test', version: '1.0.0' }, options);
    clients.push(client);
    await client.connect(transport);
    return client;
  }
  const connectWithOAuth = (url: string, authProvider: OAuthClientProvider) =>
    connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  return { connect, connectWithOAuth };
}

export function createSecretProvider(
  expectedIssuer: string,
  clientId: string,
  clientSecret: string,
) {
  return new ClientCredentialsProvider({
    expectedIssuer,
    clientId,
    clientSecret,
    logger: { warn: () => undefined },
  });
}

export async function findAgentIds(client: Client, input = {}): Promise<string[]> {
  const result = await client.callTool({ name: 'find_agents', arguments: input });
  if (result.isError) throw new Error(JSON.stringify(result.content));
  return (result.structuredContent as { agents: { id: string }[] }).agents.map(({ id }) => id);
}
