import { buildCard, buildSkill } from './cards.js';

const URL = 'https://agent.example.com/a2a';
const FLOWS = {
  clientCredentials: { tokenUrl: 'https://id.example.com/token', scopes: { read: 'Read' } },
};
const SHARED = {
  description: 'Revisión de código 🔎',
  provider: { organization: 'Example', url: 'https://example.com' },
  capabilities: {
    streaming: true,
    pushNotifications: false,
    extensions: [
      { uri: 'https://example.com/ext', params: { '😀': 1, '\uE000': 0.000001, depth: 2.5 } },
    ],
  },
};

/** A 1.0 card with OAuth, and the text and numbers on which JSON serialisers differ. */
export function buildSecuredCard(overrides: object = {}) {
  const securityRequirements = [{ schemes: { oauth: { list: ['read'] } } }];
  return buildCard('Reviewer', {
    ...SHARED,
    url: URL,
    skills: [buildSkill('review', { tags: ['code'], securityRequirements })],
    securitySchemes: { oauth: { oauth2SecurityScheme: { flows: FLOWS } } },
    securityRequirements,
    ...overrides,
  });
}

/** The same agent in A2A 0.3. */
export function buildSecuredLegacyCard(overrides: object = {}) {
  const security = [{ oauth: ['read'] }];
  const { supportedInterfaces: _, ...common } = buildCard('Reviewer', {
    ...SHARED,
    skills: [buildSkill('review', { tags: ['code'], security })],
  });
  return {
    ...common,
    url: URL,
    protocolVersion: '0.3.0',
    preferredTransport: 'JSONRPC',
    securitySchemes: { oauth: { type: 'oauth2', flows: FLOWS } },
    security,
    ...overrides,
  };
}

/** A requirement with no scopes, which the JavaScript and Python SDKs leave unsigned. */
export const API_KEY_SECURITY = {
  securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } } },
  securityRequirements: [{ schemes: { key: { list: [] } } }],
  skills: [buildSkill('review', { tags: ['code'] })],
};
