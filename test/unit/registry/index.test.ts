import * as fc from 'fast-check';
import { Range } from 'semver';
import { canView } from '../../../src/domain/agents/access.js';
import { STATUSES, VISIBILITIES, withAgent } from '../../../src/domain/agents/agent.js';
import { applyHealthStatus } from '../../../src/domain/agents/health.js';
import { patchInstance, removeInstance } from '../../../src/domain/agents/manage.js';
import { resolveAlias } from '../../../src/domain/cards/card.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { toCapabilityKey } from '../../../src/domain/cards/names.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { getCapabilities, listVariants, type AgentView } from '../../../src/registry/agent-view.js';
import { AgentIndex } from '../../../src/registry/index/agent-index.js';
import {
  countProviders,
  isCapabilityName,
  listCapabilityNames,
} from '../../../src/registry/index/capabilities.js';
import { findPage } from '../../../src/registry/index/find-page.js';
import { countSlots, listSlots, Postings } from '../../../src/registry/index/postings.js';
import { findMatchingAgents } from '../../../src/registry/index/queries.js';
import { selectVisibleRows } from '../../../src/registry/index/selection.js';
import { matchAgent } from '../../../src/registry/match.js';
import { getSortKey, scanPage, updateTotal } from '../../../src/registry/page.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { DnsFixture, NOW } from '../../support/dns-fixture.js';

const NAMES = ['red', 'green', 'blue', 'C++'];
const MODES = ['text/plain', 'image/*', 'image/png'];
const anyKey = fc.constantFrom(...NAMES.map(toCapabilityKey), 'c', 'absent');
const anyOwner = fc.constantFrom('team-a', 'team-b');
const anyScopes = fc.subarray(['x', 'y']);
const anyModes = fc.subarray(MODES, { minLength: 1 });
const anyAgentKey = fc
  .tuple(fc.constantFrom('', '', '', 'prod/'), fc.nat(39))
  .map(([prefix, n]) => `${prefix}a${n}`);

const CARDS = Array.from({ length: 12 }, (_, n) => {
  const pick = <T>(values: T[], divisor = 1) => values[Math.floor(n / divisor) % values.length];
  const skill = buildSkill(pick(NAMES), { name: pick(NAMES, 3), tags: [pick(NAMES, 2)] });
  const card = {
    ...buildCard('shared', { skills: [skill] }),
    version: pick(['1.0.0', '1.2', '2.0.0', 'nightly', '1.5.0']),
    defaultInputModes: [pick(MODES)],
    defaultOutputModes: [pick(MODES, 2), pick(MODES, 5)],
    capabilities: { streaming: pick([true, false], 3) },
    provider: { organization: pick(['Acme', 'Other'], 5) },
  };
  return readStoredCard(JSON.stringify(card));
});

const anyRegistration = fc
  .tuple(
    anyAgentKey,
    fc.constantFrom(...CARDS),
    fc.nat(2),
    fc.record({
      probe: fc.constantFrom('none', 'assume', 'a2a'),
      priority: fc.nat(1),
      labels: fc.record({ zone: fc.constantFrom('eu', 'us') }, { requiredKeys: [] }),
      capabilities: fc.subarray(NAMES, { maxLength: 1 }),
    }),
  )
  .map(([key, card, host, options]) => (fixture: DnsFixture) => {
    const state = fixture.registry.getState(key);
    if (state) fixture.put(key, withAgent(state, { owner: 'tests' }));
    const endpoint = resolveEndpoint(card, { endpoint: `https://h${host}.test/` });
    fixture.registerCard(key, card, endpoint, options);
  });

const anyUpdate = fc.oneof(
  fc
    .record({
      owner: anyOwner,
      visibility: fc.constantFrom(...VISIBILITIES),
      scopes: anyScopes,
      requiredScopes: fc.subarray(['x', 'y'], { maxLength: 1 }),
      suspension: fc.constantFrom(null, null, null, { since: NOW, reason: '' }),
    })
    .map((changes) => (state) => withAgent(state, changes)),
  fc
    .constantFrom('healthy', 'unhealthy')
    .map(
      (health) => (state, id) =>
        id ? applyHealthStatus(state, id, { health, reason: 'a2a_reply' }, NOW) : state,
    ),
  fc.constantFrom(
    (state, id) => (id ? patchInstance(state, id, { draining: true }, NOW) : state),
    (state, id) => (id ? removeInstance(state, id, NOW) : state),
    () => undefined,
  ),
);
const anyChange = fc.oneof(
  anyRegistration,
  fc.tuple(anyAgentKey, anyUpdate).map(([key, update]) => (fixture: DnsFixture) => {
    const state = fixture.registry.getState(key);
    if (state) fixture.put(key, update(state, state.instances[0]?.id));
  }),
);

const anyViewer = fc.record({
  canReadInternal: fc.constantFrom(true, true, false),
  isAdmin: fc.constantFrom(false, false, true),
  owner: fc.option(anyOwner, { nil: undefined }),
  scopes: anyScopes,
  namespace: fc.constantFrom('default', 'prod'),
  selectedNamespaces: fc.constantFrom('*', ['default'], ['prod'], ['default', 'prod']),
  publicOnlyNamespaces: fc.constantFrom(undefined, ['prod']),
});
const anyKeys = fc.array(anyKey, { minLength: 1, maxLength: 2 });
const anyFilter = fc
  .array(
    fc.oneof(
      { weight: 4, arbitrary: fc.record({ capabilities: anyKeys }) },
      { weight: 2, arbitrary: fc.record({ statuses: fc.subarray([...STATUSES]) }) },
      fc.record({ skills: anyKeys }),
      fc.record({ tags: anyKeys }),
      fc.record({ tagGroups: fc.array(anyKeys, { maxLength: 2 }) }),
      fc.record({ capabilityGroups: fc.array(anyKeys, { maxLength: 2 }) }),
      fc.record({ agentKeys: fc.array(anyAgentKey) }),
      fc.record({ namespaces: fc.subarray(['default', 'prod']) }),
      fc.record({ versions: fc.subarray(['1.0.0', '1.2', '1.2.0', 'nightly']) }),
      fc.record({ inputModes: anyModes }),
      fc.record({ outputModes: anyModes }),
      fc.record({ owners: fc.array(anyOwner, { maxLength: 2 }) }),
      fc.constantFrom(
        { features: ['streaming'] },
        { labels: [{ name: 'zone' }] },
        { labels: [{ name: 'zone', value: 'eu' }] },
        { trusts: ['unsigned'] },
        { trusts: ['verified'] },
        { bindings: ['JSONRPC'], protocolVersions: ['1.0', '0.3'] },
        { bindings: ['GRPC'] },
        { providers: ['acme'] },
        { version: new Range('^1') },
      ),
    ),
    { maxLength: 2 },
  )
  .map((members) => Object.assign({}, ...members));

/** The registry's index, and one in which most agents with several instances share postings. */
function createIndexes({ registry }: DnsFixture): AgentIndex[] {
  const index = new AgentIndex(4);
  registry.on('change', ({ change, after, instances }) =>
    index.replaceView(change.subject, after, instances),
  );
  return [registry.index, index];
}

/** Calls `check` after each of several batches of changes. Large batches make postings dense. */
function assertAfterChanges<T>(anyInput: fc.Arbitrary<T>, check: (index, input: T) => void) {
  const anyBatch = fc.tuple(
    fc.array(anyChange, { maxLength: 250, size: 'max' }),
    fc.array(anyInput, { minLength: 15, maxLength: 15 }),
  );
  const property = fc.property(fc.array(anyBatch, { minLength: 3, maxLength: 3 }), (batches) => {
    const fixture = new DnsFixture();
    const indexes = createIndexes(fixture);
    for (const [changes, inputs] of batches) {
      for (const change of changes) change(fixture);
      for (const input of inputs) for (const index of indexes) check(index, input);
    }
  });
  return fc.assert(property, { numRuns: 12, endOnFailure: true });
}

const summarisePage = ({ matches, total, hasMore }) => ({
  sortKeys: matches.map(getSortKey),
  total,
  hasMore,
});
const listSortedIds = (views: Iterable<AgentView>) =>
  [...views].map(({ agent }) => agent.id).sort();

test('after any changes, every page from the index equals that of a full scan', async () => {
  const anyQuery = fc.tuple(anyViewer, anyFilter, fc.integer({ min: 1, max: 9 }));
  await assertAfterChanges(anyQuery, (index, [viewer, filter, limit]) => {
    for (let after, hasMore = true; hasMore;) {
      const expected = summarisePage(scanPage(index.listViews(), viewer, filter, { limit, after }));
      const page = findPage(index, viewer, filter, { limit, after });
      expect(summarisePage(page)).toEqual(expected);
      [after, hasMore] = [expected.sortKeys.at(-1), expected.hasMore];
    }
  });
});

test('a page that recent changes do not affect differs from a new one only in its total', async () => {
  const fixture = new DnsFixture();
  const { registry } = fixture;
  const anyRequest = fc.record({
    limit: fc.integer({ min: 1, max: 3 }),
    after: fc.constantFrom(undefined, [0, 0, 0, 'a2'] as const, [2, 0, 0, 'a3'] as const),
  });
  const anyChanges = fc.array(anyChange, { maxLength: 4 });
  let updatedCount = 0;
  await fc.assert(
    fc.property(
      anyViewer,
      anyFilter,
      anyRequest,
      anyChanges,
      (viewer, filter, request, changes) => {
        const page = findPage(registry.index, viewer, filter, request);
        const { position } = registry.recentChanges;
        for (const change of changes) change(fixture);
        const recent = registry.recentChanges.listAfter(position) ?? [];
        const total = updateTotal(page, recent, viewer, filter, request);
        if (total === undefined) return;
        if (total !== page.total) updatedCount++;
        expect({ ...page, total }).toEqual(findPage(registry.index, viewer, filter, request));
      },
    ),
    { numRuns: 400, endOnFailure: true },
  );
  expect(updatedCount).toBeGreaterThan(0);
});

test('after any changes, the index finds exactly the agents that match', async () => {
  await assertAfterChanges(fc.tuple(anyViewer, anyFilter), (index, [viewer, filter]) => {
    const expected = index.listViews().filter((view) => matchAgent(view, viewer, filter));
    expect(listSortedIds(findMatchingAgents(index, viewer, filter))).toEqual(
      listSortedIds(expected),
    );
  });
});

test('after any changes, capability names and counts equal those of a full scan', async () => {
  await assertAfterChanges(anyViewer, (index, viewer) => {
    const views = [...index.listViews()].filter(({ agent }) => canView(viewer, agent));
    const cards = views.flatMap(({ card, instances }) => [
      card,
      ...instances.flatMap(listVariants).map((variant) => variant.card),
    ]);
    const visible = selectVisibleRows(index, viewer);
    const names = [...listCapabilityNames(index)].filter((key) =>
      isCapabilityName(index, visible, key),
    );
    const expectedNames = cards.flatMap((card) =>
      getCapabilities(card).filter((key) => resolveAlias(card.profile, key) === key),
    );
    expect(names.toSorted()).toEqual([...new Set(expectedNames)].sort());

    for (const name of names) {
      const statuses = views
        .map((view) => matchAgent(view, viewer, { capabilities: [name], statuses: STATUSES }))
        .flatMap((match) => (match ? [match.instances[0]?.status ?? 'offline'] : []));
      expect(countProviders(index, visible, name)).toEqual({
        agents: statuses.filter((status) => status !== 'offline').length,
        healthy: statuses.filter((status) => status === 'healthy').length,
        offline: statuses.filter((status) => status === 'offline').length,
      });
    }
  });
});

test('after every agent is deleted, the index retains no value', async () => {
  await fc.assert(
    fc.property(fc.array(anyChange, { maxLength: 400, size: 'max' }), (changes) => {
      const fixture = new DnsFixture();
      const indexes = createIndexes(fixture);
      for (const change of changes) change(fixture);
      for (const { agent } of fixture.registry.listViews()) fixture.put(agent.id, undefined);
      const fields = indexes.flatMap((index) => Object.values(index.fields));
      expect(fields.flatMap((postings) => [...postings.listValues()])).toEqual([]);
    }),
    { numRuns: 10, endOnFailure: true },
  );
});

test('a posting equals a Set, whatever its size and density', async () => {
  const anyRun = fc.tuple(fc.boolean(), fc.constantFrom(0, 100, 90_000), fc.nat(200));
  await fc.assert(
    fc.property(fc.array(anyRun, { maxLength: 12 }), (runs) => {
      const [postings, expected] = [new Postings(), new Set<number>()];
      for (const [isAdded, start, length] of runs) {
        for (let slot = start; slot < start + length; slot++) {
          if (!isAdded) postings.remove('value', slot);
          else if (!expected.has(slot)) postings.add('value', slot);
          expected[isAdded ? 'add' : 'delete'](slot);
        }
        expect(new Set(listSlots(postings.get('value')))).toEqual(expected);
        expect(countSlots(postings.get('value'))).toBe(expected.size);
      }
    }),
  );
});
