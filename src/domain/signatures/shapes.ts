import type { Json, JsonObject } from '../cards/document.js';

/** The schema of an SDK's typed card model. SDKs sign that model, not the JSON that they serve. */
export type Shape =
  | { kind: 'any' }
  | { kind: 'list' | 'map'; of: Shape }
  | { kind: 'message'; getMembers: (value: JsonObject) => ReadonlyMap<string, Member> };

export interface Member {
  shape: Shape;
  /** A required or `optional` member keeps its default value under A2A section 8.4.1. */
  keepsDefault?: boolean;
  /** True if the model omits `value`, but the rest of the payload determines it. */
  isImplied?: (value: Json, parent: JsonObject) => boolean;
}

export const ANY: Shape = { kind: 'any' };

const defineList = (elementShape: Shape): Shape => ({ kind: 'list', of: elementShape });
const defineMap = (elementShape: Shape): Shape => ({ kind: 'map', of: elementShape });
const keepDefault = (shape: Shape = ANY): Member => ({ shape, keepsDefault: true });
const withImpliedDefault = (fallback: string): Member => ({
  shape: ANY,
  isImplied: (value) => value === fallback,
});

/** `scalarNames` is a space-separated list of the scalar members that need no special handling. */
function defineMembers(
  scalarNames: string,
  otherMembers: Record<string, Shape | Member> = {},
): Map<string, Member> {
  return new Map([
    ...(scalarNames.match(/\w+/g) ?? []).map((name): [string, Member] => [name, { shape: ANY }]),
    ...Object.entries(otherMembers).map(([name, entry]): [string, Member] => [
      name,
      'kind' in entry ? { shape: entry } : entry,
    ]),
  ]);
}

function defineMessage(...definition: Parameters<typeof defineMembers>): Shape {
  const members = defineMembers(...definition);
  return { kind: 'message', getMembers: () => members };
}

const TEXTS = defineList(ANY);
const SCOPES = defineMap(ANY);
const REQUIREMENTS = defineList(
  defineMessage('', { schemes: defineMap(defineMessage('', { list: TEXTS })) }),
);
const TOKEN_FLOW = { tokenUrl: keepDefault(), scopes: keepDefault(SCOPES) };
const PROVIDER = defineMessage('', { organization: keepDefault(), url: keepDefault() });
const IMPLICIT_FLOW = defineMessage('authorizationUrl refreshUrl', { scopes: SCOPES });
const PASSWORD_FLOW = defineMessage('tokenUrl refreshUrl', { scopes: SCOPES });
const SKILL = {
  id: keepDefault(),
  name: keepDefault(),
  description: keepDefault(),
  tags: keepDefault(TEXTS),
  examples: TEXTS,
  inputModes: TEXTS,
  outputModes: TEXTS,
};
const CARD = {
  name: keepDefault(),
  description: keepDefault(),
  version: keepDefault(),
  provider: PROVIDER,
  documentationUrl: keepDefault(),
  iconUrl: keepDefault(),
  defaultInputModes: keepDefault(TEXTS),
  defaultOutputModes: keepDefault(TEXTS),
};

const SCHEME_1_0 = defineMessage('', {
  apiKeySecurityScheme: defineMessage('description', {
    location: keepDefault(),
    name: keepDefault(),
  }),
  httpAuthSecurityScheme: defineMessage('description bearerFormat', { scheme: keepDefault() }),
  openIdConnectSecurityScheme: defineMessage('description', { openIdConnectUrl: keepDefault() }),
  mtlsSecurityScheme: defineMessage('description'),
  oauth2SecurityScheme: defineMessage('description oauth2MetadataUrl', {
    flows: defineMessage('', {
      authorizationCode: defineMessage('refreshUrl pkceRequired', {
        ...TOKEN_FLOW,
        authorizationUrl: keepDefault(),
      }),
      clientCredentials: defineMessage('refreshUrl', TOKEN_FLOW),
      deviceCode: defineMessage('refreshUrl', {
        ...TOKEN_FLOW,
        deviceAuthorizationUrl: keepDefault(),
      }),
      implicit: IMPLICIT_FLOW,
      password: PASSWORD_FLOW,
    }),
  }),
});

const STRUCT = defineMap(ANY);

function defineCapabilities(params: Shape | Member): Shape {
  return defineMessage('', {
    streaming: keepDefault(),
    pushNotifications: keepDefault(),
    extendedAgentCard: keepDefault(),
    extensions: defineList(defineMessage('uri description required', { params })),
  });
}

const CARD_1_0_MEMBERS = {
  ...CARD,
  supportedInterfaces: keepDefault(
    defineList(
      defineMessage('tenant', {
        url: keepDefault(),
        protocolBinding: keepDefault(),
        protocolVersion: keepDefault(),
      }),
    ),
  ),
  // `params` is a Struct, which is a message: it is present even if it is empty.
  capabilities: defineCapabilities(keepDefault(STRUCT)),
  securityRequirements: REQUIREMENTS,
  skills: keepDefault(
    defineList(defineMessage('', { ...SKILL, securityRequirements: REQUIREMENTS })),
  ),
};

/** `AgentCard` in a2a.proto, version 1.0. */
export const CARD_1_0 = defineMessage('', {
  ...CARD_1_0_MEMBERS,
  securitySchemes: defineMap(SCHEME_1_0),
});
export const CARD_1_0_WITHOUT_EMPTY_PARAMS = defineMessage('', {
  ...CARD_1_0_MEMBERS,
  securitySchemes: defineMap(SCHEME_1_0),
  capabilities: defineCapabilities(STRUCT),
});
export const CARD_1_0_WITHOUT_SCHEMES = defineMessage('', CARD_1_0_MEMBERS);

/** The model omits a scheme's `type`. The member `name`, which only one type has, implies it. */
const withTypeImpliedBy = (name: string): Member => ({
  shape: ANY,
  isImplied: (_, scheme) => Boolean(scheme[name]),
});
const SCHEMES_0_3 = new Map<Json | undefined, Map<string, Member>>([
  ['apiKey', defineMembers('description in name', { type: withTypeImpliedBy('name') })],
  ['http', defineMembers('description scheme bearerFormat', { type: withTypeImpliedBy('scheme') })],
  [
    'openIdConnect',
    defineMembers('description openIdConnectUrl', { type: withTypeImpliedBy('openIdConnectUrl') }),
  ],
  [
    'oauth2',
    defineMembers('description oauth2MetadataUrl', {
      type: withTypeImpliedBy('flows'),
      flows: defineMessage('', {
        authorizationCode: defineMessage('authorizationUrl refreshUrl', TOKEN_FLOW),
        clientCredentials: defineMessage('refreshUrl', TOKEN_FLOW),
        implicit: IMPLICIT_FLOW,
        password: PASSWORD_FLOW,
      }),
    }),
  ],
]);
const MUTUAL_TLS_0_3 = defineMembers('description');
const SECURITY_0_3 = defineList(defineMap(TEXTS));

/** `AgentCard` in the 0.3 JSON schema, with the defaults of the Python model. */
export const CARD_0_3 = defineMessage('url', {
  ...CARD,
  protocolVersion: withImpliedDefault('0.3.0'),
  preferredTransport: withImpliedDefault('JSONRPC'),
  supportsAuthenticatedExtendedCard: keepDefault(),
  additionalInterfaces: defineList(defineMessage('url transport')),
  capabilities: defineMessage('', {
    streaming: keepDefault(),
    pushNotifications: keepDefault(),
    stateTransitionHistory: keepDefault(),
    extensions: defineList(
      defineMessage('uri description', { required: keepDefault(), params: STRUCT }),
    ),
  }),
  securitySchemes: defineMap({
    kind: 'message',
    getMembers: ({ type }) => SCHEMES_0_3.get(type) ?? MUTUAL_TLS_0_3,
  }),
  security: SECURITY_0_3,
  skills: defineList(defineMessage('', { ...SKILL, security: SECURITY_0_3 })),
});

/** Protobuf parsers take snake_case for camelCase, and Go's JSON decoder ignores case. */
export function foldSpelling(name: string): string {
  return name.toUpperCase().toLowerCase().replaceAll('_', '');
}
