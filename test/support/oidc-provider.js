// A real OpenID provider on loopback: node oidc-provider.js PORT. Each start has a new signing key.
import { generateKeyPairSync } from 'node:crypto';
import { Provider } from 'oidc-provider';

const port = Number(process.argv[2]);
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  clients: [
    {
      client_id: 'pipeline',
      client_secret: 'the-secret-of-a-test-client',
      grant_types: ['client_credentials'],
      response_types: [],
    },
    ...['client_secret_basic', 'client_secret_post'].map((method) => ({
      client_id: `probes:${method}`,
      client_secret: 'a secret with +, % and &',
      token_endpoint_auth_method: method,
      grant_types: ['client_credentials'],
      response_types: [],
    })),
    {
      client_id: 'dashboard',
      token_endpoint_auth_method: 'none',
      redirect_uris: ['http://127.0.0.1/callback'],
    },
  ],
  extraTokenClaims: (_, { accountId }) => (accountId ? { groups: ['ops'] } : { team: 'retail' }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({
        audience,
        scope: 'agents:read agents:write admin',
        accessTokenFormat: 'jwt',
      }),
    },
  },
}).listen(port, '127.0.0.1');
