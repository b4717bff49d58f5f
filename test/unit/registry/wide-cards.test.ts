import { ANONYMOUS_INTERNAL_VIEWER } from '../../../src/domain/agents/access.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { selectRows } from '../../../src/registry/index/selection.js';
import { buildCard } from '../../support/cards.js';
import { DnsFixture } from '../../support/dns-fixture.js';

const SKILL_COUNT = 400;
const CARD = readStoredCard(
  JSON.stringify(
    buildCard('wide', { skills: Array.from({ length: SKILL_COUNT }, (_, n) => `skill-${n}`) }),
  ),
);

test("a further instance of a card with many capabilities does not index the card's terms again", () => {
  const fixture = new DnsFixture();
  const registerInstance = (n: number) =>
    fixture.registerCard('wide', CARD, resolveEndpoint(CARD, { endpoint: `https://h${n}.test/` }));
  for (let n = 0; n < 50; n++) registerInstance(n);

  const { skillId } = fixture.registry.index.fields;
  const addPosting = skillId.add.bind(skillId);
  let addCount = 0;
  skillId.add = (value, slot) => {
    addCount++;
    addPosting(value, slot);
  };
  registerInstance(50);

  expect(addCount).toBe(0);
  const filter = { capabilities: ['skill-7'] };
  expect(selectRows(fixture.registry.index, ANONYMOUS_INTERNAL_VIEWER, filter).size()).toBe(51);
});

test('a filter by a media type without a wildcard does not scan the declared modes', () => {
  const fixture = new DnsFixture();
  for (const [n, mode] of ['image/png', 'image/*', '*/*', 'image/gif', 'text/*'].entries()) {
    const card = readStoredCard(JSON.stringify({ ...buildCard('any'), defaultInputModes: [mode] }));
    fixture.registerCard(`agent-${n}`, card, resolveEndpoint(card, {}));
  }
  const { index } = fixture.registry;
  index.fields.inputMode.filter = () => {
    throw new Error('inputMode was scanned.');
  };

  const rows = selectRows(index, ANONYMOUS_INTERNAL_VIEWER, { inputModes: ['image/png'] });

  const agentKeys = rows.array().map((slot) => index.rows.get(slot).agentKey);
  expect(agentKeys).toEqual(['agent-0', 'agent-1', 'agent-2']);
});
