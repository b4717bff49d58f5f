import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { ANONYMOUS_VIEWER } from '../../../src/domain/agents/access.js';
import { VISIBILITIES, type AgentState } from '../../../src/domain/agents/agent.js';
import { listChangedMembers, type Declaration } from '../../../src/domain/agents/declaration.js';
import { patchInstance } from '../../../src/domain/agents/manage.js';
import {
  applyRegistration,
  getBaseState,
  type RegistrationOptions,
} from '../../../src/domain/agents/register.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readCard } from '../../../src/domain/cards/read-card.js';

const NOW = '2030-01-01T00:00:00.000Z';
const INSTANCE_ID = 'instance';
const value = { name: 'agent', url: 'https://agent.example.com/' };
const card = readCard({ value, text: JSON.stringify(value) });

const itemArbitrary = fc.record({
  options: fc.record(
    {
      visibility: fc.constantFrom(...VISIBILITIES),
      capabilities: fc.subarray(['a', 'b']),
      scopes: fc.subarray(['hr', 'finance']),
      probe: fc.constantFrom('none', 'card'),
      probeInterval: fc.constantFrom(5, 60),
      servedName: fc.constant('Other'),
      priority: fc.nat(2),
      weight: fc.nat(2),
      labels: fc.constantFrom<Record<string, string>>({ region: 'eu' }, { tier: 'a' }),
    },
    { requiredKeys: ['visibility', 'capabilities'] },
  ),
  declaration: fc.record(
    {
      owner: fc.constantFrom('shop', 'bank'),
      trafficSplit: fc.constant({ '1.0.0': 10 }),
      deprecation: fc.constant({ message: 'Obsolete.' }),
    },
    { requiredKeys: ['owner'] },
  ),
});

function applyItem(
  stored: AgentState | undefined,
  item: { options: RegistrationOptions; declaration: Declaration },
): AgentState {
  const registration = {
    ...item,
    registrant: {
      ...ANONYMOUS_VIEWER,
      isAdmin: true,
      id: 'admin',
      owner: item.declaration.owner ?? 'admin',
    },
    agentId: 'agent',
    instanceId: INSTANCE_ID,
    leaseId: randomUUID(),
    card,
    cardUrl: null,
    endpoint: resolveEndpoint(card, {}),
  };
  return applyRegistration(getBaseState(stored, registration, NOW), registration, NOW);
}

test('the result of an item does not depend on earlier items or patches', async () => {
  await fc.assert(
    fc.property(itemArbitrary, itemArbitrary, fc.nat(2), (earlier, item, weight) => {
      const stored = patchInstance(applyItem(undefined, earlier), INSTANCE_ID, { weight }, NOW);
      const expected = applyItem(undefined, item);
      expect(listChangedMembers(expected, applyItem(stored, item), INSTANCE_ID)).toEqual([]);
    }),
    { seed: 1 },
  );
});

test('applying an item twice equals applying it once', async () => {
  await fc.assert(
    fc.property(itemArbitrary, (item) => {
      const state = applyItem(undefined, item);
      expect(applyItem(state, item)).toEqual(state);
    }),
    { seed: 1 },
  );
});
