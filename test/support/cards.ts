export function buildSkill(id: string, overrides: object = {}): object {
  return { id, name: id, description: `Does ${id}.`, tags: [], ...overrides };
}

/**
 * Builds a valid A2A 1.0 card. `url` and `skills` (ids or objects) are shorthands; other members
 * are copied unchanged.
 */
export function buildCard(
  name: string,
  {
    url = 'https://agent.example.com/',
    skills = [],
    ...overrides
  }: { url?: string; skills?: (string | object)[]; [member: string]: unknown } = {},
): Record<string, unknown> {
  return {
    name,
    description: `The ${name} agent.`,
    version: '1.0.0',
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: {},
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: skills.map((entry) => (typeof entry === 'string' ? buildSkill(entry) : entry)),
    ...overrides,
  };
}
