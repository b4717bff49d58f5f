import * as fc from 'fast-check';
import { MIB } from '../../../src/common/units.js';
import { withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { applyHealthStatus } from '../../../src/domain/agents/health.js';
import { patchInstance } from '../../../src/domain/agents/manage.js';
import { estimateAgentBytes } from '../../../src/domain/agents/memory-estimate.js';
import { applyRegistration } from '../../../src/domain/agents/register.js';
import { getFieldTexts, readPassages } from '../../../src/domain/cards/passages.js';
import { extractKeywords } from '../../../src/domain/cards/words.js';
import { buildStoredProfile, readStoredCard } from '../../../src/domain/cards/read-card.js';
import { toMemorySettings } from '../../../src/platform/config/memory-settings.js';
import { createAgentLedger, getAgentLimits } from '../../../src/registry/agent-limits.js';
import { buildFleetRegistration as createFleetRegistration } from '../../../bench/support/fleet.js';
import { buildVariedRegistration } from '../../../bench/support/varied-fleet.js';
import { anyHistory, NOW, buildRegistration } from '../../support/agent-steps.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { DnsFixture } from '../../support/dns-fixture.js';

const estimateBytes = (state: AgentState): number => estimateAgentBytes(state, 0);

test('incremental totals equal totals recomputed from stored states', async () => {
  // An undefined owner deletes the agent.
  const anyOwners = fc.array(fc.constantFrom('x', 'y', undefined), { minLength: 1 });
  await fc.assert(
    fc.property(anyHistory, anyOwners, (history, owners) => {
      const fixture = new DnsFixture();
      fixture.register('other', 'https://other.example.com/', ['other']);
      const recomputed = createAgentLedger(fixture.settings);
      for (const [index, state] of history.entries()) {
        const owner = owners[index % owners.length];
        fixture.put('a', owner ? withAgent(state, { owner }) : undefined);
        const states = [...fixture.registry.listViews()].map((view) => view.state);
        recomputed.reset(JSON.parse(JSON.stringify(states)) as AgentState[]);
        expect(fixture.registry.ledger.getTotals()).toEqual(recomputed.getTotals());
      }
    }),
    { numRuns: 25 },
  );
});

test("a card's search size is what the index stores for it", async () => {
  const anyText = fc.oneof(fc.lorem(), fc.string({ unit: 'grapheme', maxLength: 30 }));
  await fc.assert(
    fc.property(fc.array(fc.tuple(anyText, fc.array(anyText, { maxLength: 3 }))), (skills) => {
      const text = JSON.stringify(
        buildCard('a', {
          skills: skills.map(([description, tags], n) =>
            buildSkill(`s${n}`, { description, tags }),
          ),
        }),
      );
      const postings = readPassages(text).flatMap((passage) => [
        ...new Set(
          getFieldTexts(passage).flatMap((fieldText) =>
            extractKeywords(fieldText, 'card').map(({ term }) => term),
          ),
        ),
      ]);
      const terms = [...new Set(postings)];
      expect(buildStoredProfile(text).searchSize).toMatchObject({
        postings: postings.length,
        terms: terms.length,
        termLength: terms.join('').length,
      });
    }),
    { numRuns: 50 },
  );
});

describe('the estimate', () => {
  const registration = buildRegistration(1, 1, { ttl: 30, probe: 'a2a' });
  const state = applyRegistration(undefined, registration, NOW);

  test('does not grow with a second lease, a health change or a drain', () => {
    const status = { health: 'unhealthy', reason: 'connection_refused' } as const;
    const changed = [
      applyRegistration(
        state,
        { ...registration, leaseId: registration.leaseId.toUpperCase() },
        NOW,
      ),
      applyHealthStatus(state, registration.instanceId, status, NOW),
      patchInstance(state, registration.instanceId, { draining: true }, NOW),
    ];
    expect(changed.map(estimateBytes)).toEqual(changed.map(() => estimateBytes(state)));
  });

  test('counts two bytes for each character of a string that is not Latin-1', () => {
    const estimateWithLabel = (value: string): number =>
      estimateBytes(
        applyRegistration(state, { ...registration, options: { labels: { value } } }, NOW),
      );
    expect(
      estimateWithLabel(`${'a'.repeat(255)}€`) - estimateWithLabel('a'.repeat(256)),
    ).toBeGreaterThan(256);
  });

  test('counts an embedding for each passage', () => {
    expect(estimateAgentBytes(state, 30_000)).toBeGreaterThan(2 * 30_000);
  });
});

test('one agent may use an eighth of the memory limit', () => {
  const defaultInputModes = Array.from({ length: 100_000 }, (_, n) => `€${n.toString(36)}`);
  const createState = (before: AgentState | undefined, version: string): AgentState => {
    const largeCard = readStoredCard(
      JSON.stringify(buildCard('a', { version, defaultInputModes })),
    );
    return applyRegistration(
      before,
      { ...buildRegistration(1, 1, { ttl: 30 }), card: largeCard },
      NOW,
    );
  };
  const before = createState(undefined, '1');
  const change = { before, after: createState(before, '2') };
  const checkWithLimit = (maxAgentBytes: number) => () => {
    const settings = { maxAgents: 10, memory: { maxAgentBytes }, search: {} };
    const deltas = createAgentLedger(settings).getDeltas(change.before, change.after);
    getAgentLimits(settings, { hasShare: false, allowsSmallIncrease: false }, change, deltas);
  };
  const bytes = estimateBytes(change.after);
  expect(checkWithLimit(8 * bytes)).not.toThrow();
  expect(checkWithLimit(8 * bytes - 8)).toThrow(/one agent may use .* ROLLCALL_MAX_MEMORY_MB/);
});

describe('the default limit', () => {
  /** The image gives the old generation 70% of a container's memory. */
  const getLimit = (containerMib: number, env = { DATABASE_URL: 'postgresql://' }): number =>
    toMemorySettings(
      env,
      {},
      { heapBytes: (0.7 * containerMib + 96) * MIB, containerBytes: containerMib * MIB },
    ).maxAgentBytes;
  /** The mean estimate of a fleet's agents, from a sample. */
  const getMeanBytes = (createBody: (index: number) => Record<string, unknown>): number => {
    const sizes = Array.from({ length: 200 }, (_, n) => {
      const { card: document, ...options } = createBody(90_000 + n);
      const agentId = `agent-${90_000 + n}`;
      const text = JSON.stringify(document);
      const sample = {
        ...buildRegistration(1, n, options),
        agentId,
        instanceId: `${agentId}-0123456789ab`,
        leaseId: crypto.randomUUID(),
        card: { ...readStoredCard(text), profile: buildStoredProfile(text) },
        cardUrl: null,
      };
      return estimateBytes(applyRegistration(undefined, sample, NOW));
    });
    return sizes.reduce((sum, size) => sum + size) / sizes.length;
  };

  test("admits 10,000 agents of varied cards in one owner's share of 1 GiB", () => {
    expect(10_000 * getMeanBytes(buildVariedRegistration)).toBeLessThan(getLimit(1024) / 2);
  });

  test('admits 100,000 ordinary agents in 2 GiB', () => {
    const meanBytes = getMeanBytes((index) => createFleetRegistration(index, 100_000));
    expect(100_000 * meanBytes).toBeLessThan(getLimit(2048));
  });

  test('is lower with the embedded database, which shares the container', () => {
    expect(getLimit(1024, { DATABASE_URL: '' })).toBeLessThan(getLimit(1024));
  });
});
