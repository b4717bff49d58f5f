import * as fc from 'fast-check';
import { ANONYMOUS_INTERNAL_VIEWER, canView } from '../../../src/domain/agents/access.js';
import {
  isPendingApproval,
  getLastApprovedRevision,
  MAX_LEASES_PER_INSTANCE,
  MAX_REVISIONS,
  type AgentState,
  type Override,
} from '../../../src/domain/agents/agent.js';
import { applyRegistration } from '../../../src/domain/agents/register.js';
import { applyEdits, computeAgentDiff } from '../../../src/registry/agent-edits.js';
import { buildAgentView } from '../../../src/registry/agent-view.js';
import { reconstructTransitions } from '../../../src/events/stream/replay.js';
import { anyHistory, anyRegistration, NOW, buildRegistration } from '../../support/agent-steps.js';

const CHANGE_CONTEXT = { actor: 'team', at: NOW };
const PROPERTY_OPTIONS = { numRuns: 60 };
const getLastState = (states: AgentState[]) => states.at(-1) as AgentState;

/** Ignores record order, which is not significant, and card text, which is not kept in memory. */
function normalizeState(state: AgentState | undefined) {
  const toSortedJson = (records: readonly object[]) =>
    records.map((record) => JSON.stringify({ ...record, text: undefined })).sort();
  return (
    state && [
      state.agent,
      toSortedJson(state.instances),
      toSortedJson(state.leases),
      toSortedJson(state.cards),
    ]
  );
}

function buildChanges(states: AgentState[]) {
  return states.map((after, index) => {
    const { edits } = JSON.parse(
      JSON.stringify(computeAgentDiff(states[index - 1], after, CHANGE_CONTEXT)),
    );
    return {
      seq: index,
      stamp: '',
      at: NOW,
      actor: null,
      action: '',
      kind: 'agent',
      subject: 'a',
      edits,
    };
  });
}

test('instances, leases, cards and revisions are consistent after any history', async () => {
  await fc.assert(
    fc.property(anyHistory, (states) => {
      for (const { agent, instances, leases, cards } of states) {
        const usedDigests = new Set(cards.map(({ digest }) => digest));
        const requiredDigests = [
          ...leases.map(({ cardDigest }) => cardDigest),
          ...agent.held.filter(({ isRejected }) => !isRejected).map(({ digest }) => digest),
        ];
        expect(instances.map(({ id }) => id).sort()).toEqual(
          [...new Set(leases.map(({ instanceId }) => instanceId))].sort(),
        );
        expect(usedDigests).toEqual(
          new Set([...requiredDigests, getLastApprovedRevision(agent) ?? agent.revisions.at(-1)]),
        );
        expect(agent.revisions).toEqual(expect.arrayContaining([...usedDigests]));
        expect(agent.revisions.length).toBeLessThanOrEqual(MAX_REVISIONS + usedDigests.size);
        expect(agent.departure !== null).toBe(instances.length === 0);
      }
    }),
    PROPERTY_OPTIONS,
  );
});

test('a follower that applies the logged edits reaches the same states', async () => {
  await fc.assert(
    fc.property(anyHistory, (states) => {
      let followerState: AgentState | undefined;
      buildChanges(states).forEach(({ edits }, index) => {
        followerState = applyEdits(followerState, edits);
        expect(normalizeState(followerState)).toEqual(normalizeState(states[index]));
      });
    }),
    PROPERTY_OPTIONS,
  );
});

test('undoing the logged edits restores each earlier state', async () => {
  await fc.assert(
    fc.property(anyHistory, (states) => {
      const transitions = [
        ...reconstructTransitions(buildChanges(states), () => buildAgentView(getLastState(states))),
      ].reverse();
      expect(transitions.map(({ before }) => normalizeState(before?.state))).toEqual(
        [undefined, ...states.slice(0, -1)].map(normalizeState),
      );
    }),
    PROPERTY_OPTIONS,
  );
});

test('the stored cards are exactly the revisions', async () => {
  await fc.assert(
    fc.property(anyHistory, (states) => {
      const stored = new Set();
      states.forEach((after, index) => {
        for (const { table, row, remove } of computeAgentDiff(
          states[index - 1],
          after,
          CHANGE_CONTEXT,
        ).writes) {
          if (table === 'cards')
            stored[remove ? 'delete' : 'add']((row as { digest: string }).digest);
        }
        expect(stored).toEqual(new Set(after.agent.revisions));
      });
    }),
    PROPERTY_OPTIONS,
  );
});

test('repeating a permanent registration changes nothing', async () => {
  await fc.assert(
    fc.property(anyHistory, anyRegistration, (states, registration) => {
      const permanent = { ...registration, options: { ...registration.options, ttl: undefined } };
      const afterFirst = applyRegistration(
        getLastState(states),
        permanent,
        NOW,
        registration.terms,
      );
      const afterSecond = applyRegistration(
        afterFirst,
        { ...permanent, leaseId: 'another' },
        '2031-01-01T00:00:00.000Z',
      );
      expect(computeAgentDiff(afterFirst, afterSecond, CHANGE_CONTEXT).edits).toEqual([]);
    }),
    PROPERTY_OPTIONS,
  );
});

test('no instance serves a card that is pending approval', async () => {
  await fc.assert(
    fc.property(anyHistory, (states) => {
      for (const state of states) {
        expect(
          buildAgentView(state).instances.filter(({ card }) =>
            isPendingApproval(state.agent, card.digest),
          ),
        ).toEqual([]);
      }
    }),
    PROPERTY_OPTIONS,
  );
});

test('a registration does not make the agent visible to additional viewers', async () => {
  const viewers = [false, true].flatMap((canReadInternal) =>
    (canReadInternal ? [[], ['x'], ['y']] : [[]]).map((scopes) => ({
      ...ANONYMOUS_INTERNAL_VIEWER,
      canReadInternal,
      scopes,
    })),
  );
  await fc.assert(
    fc.property(anyHistory, anyRegistration, (states, registration) => {
      fc.pre(getLastApprovedRevision(getLastState(states).agent) !== undefined);
      const [before, after] = [
        getLastState(states).agent,
        applyRegistration(getLastState(states), registration, NOW, registration.terms).agent,
      ];
      expect(
        viewers.filter((viewer) => canView(viewer, after) && !canView(viewer, before)),
      ).toEqual([]);
    }),
    PROPERTY_OPTIONS,
  );
});

test('a registration preserves operator overrides', async () => {
  await fc.assert(
    fc.property(anyHistory, anyRegistration, (states, registration) => {
      fc.pre(getLastApprovedRevision(getLastState(states).agent) !== undefined);
      const before = getLastState(states).agent;
      const after = applyRegistration(
        getLastState(states),
        registration,
        NOW,
        registration.terms,
      ).agent;
      const omitExpiry = (override: Override) => ({ ...override, drainExpiresAt: undefined });
      expect(after.overrides.map(omitExpiry)).toEqual(before.overrides.map(omitExpiry));
    }),
    PROPERTY_OPTIONS,
  );
});

test('an instance rejects a lease beyond MAX_LEASES_PER_INSTANCE', () => {
  const registration = buildRegistration(1, 1, { ttl: 30 });
  let state: AgentState | undefined;
  for (let count = 0; count < MAX_LEASES_PER_INSTANCE; count++)
    state = applyRegistration(state, { ...registration, leaseId: `l${count}` }, NOW);
  expect(() => applyRegistration(state, registration, NOW)).toThrow(/1000 leases/);
});
