// An OpenID provider for browser tests, which signs every user in as "ada". Usage: node
// browser-oidc-provider.js PORT REDIRECT_URI
import { createServer } from 'node:http';
import { Provider } from 'oidc-provider';

const [port, redirectUri] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: 'dashboard', token_endpoint_auth_method: 'none', redirect_uris: [redirectUri] },
  ],
  clientBasedCORS: () => true,
  features: {
    // The built-in forms load fonts from an external host.
    devInteractions: { enabled: false },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({
        audience,
        scope: 'agents:read',
        accessTokenFormat: 'jwt',
      }),
    },
  },
});

async function grantConsent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: 'ada', clientId: 'dashboard' });
  grant.addOIDCScope('openid');
  // Without `resource`, the access token is opaque.
  if (params.resource) grant.addResourceScope(params.resource, 'agents:read');
  await provider.interactionFinished(request, response, {
    login: { accountId: 'ada' },
    consent: { grantId: await grant.save() },
  });
}

const handleRequest = provider.callback();
createServer((request, response) => {
  void (request.url.startsWith('/interaction/') ? grantConsent : handleRequest)(request, response);
}).listen(Number(port), '127.0.0.1');
