import { SERVER_METADATA_PATH } from '../../auth/oauth-metadata.js';
import { READ } from '../../auth/scopes.js';
import { VERSION } from '../../common/package.js';
import type { Settings } from '../../platform/config/settings.js';

/** The version of a request without an A2A-Version header. */
export const LEGACY_VERSION = '0.3';

const MODES = ['text/plain', 'application/json'];

/** Rollcall's own Agent Card, in the A2A 1.0 format. */
export function buildOwnCard({ publicUrl, anonymousReads }: Settings): Record<string, unknown> {
  return {
    name: 'Rollcall',
    description:
      'A registry of A2A agents. It finds those that can do a task and are up right now.',
    version: VERSION,
    documentationUrl: `${publicUrl}/docs`,
    supportedInterfaces: ['1.0', LEGACY_VERSION].map((protocolVersion) => ({
      url: `${publicUrl}/a2a`,
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    capabilities: { streaming: false, pushNotifications: false },
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    securitySchemes: { oauth2: { oauth2SecurityScheme: buildOauthScheme(publicUrl) } },
    securityRequirements: [
      { schemes: { oauth2: { list: [READ] } } },
      ...(anonymousReads === 'none' ? [] : [{}]),
    ],
    skills: [
      {
        id: 'find-agents',
        name: 'Find agents',
        description:
          'Describe a task in a text part, or send filters such as capability and status in a data part. The response lists agents with their URL, health and trust: only healthy ones, unless you give a status.',
        tags: ['discovery', 'registry', 'search'],
        examples: ['Who can review a pull request?', 'Translate a contract into Spanish'],
      },
    ],
  };
}

/** Adds the 0.3 members, for a client that sends no version and may implement either. */
export function buildOwnCardForAnyVersion(settings: Settings): Record<string, unknown> {
  const scheme = buildOauthScheme(settings.publicUrl);
  return {
    ...buildOwnCard(settings),
    url: `${settings.publicUrl}/a2a`,
    protocolVersion: '0.3.0',
    preferredTransport: 'JSONRPC',
    securitySchemes: { oauth2: { type: 'oauth2', ...scheme, oauth2SecurityScheme: scheme } },
    security: [{ oauth2: [READ] }, ...(settings.anonymousReads === 'none' ? [] : [{}])],
  };
}

function buildOauthScheme(publicUrl: string): object {
  const scopes = { [READ]: 'Find agents' };
  return {
    flows: { clientCredentials: { tokenUrl: `${publicUrl}/oauth2/token`, scopes } },
    oauth2MetadataUrl: publicUrl + SERVER_METADATA_PATH,
  };
}
