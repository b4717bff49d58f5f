import * as fc from 'fast-check';
import { VISIBILITIES } from '../../../src/domain/agents/agent.js';
import { assertSuccess, type Api } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { Rollcall } from '../../support/rollcall.js';

/** Enough that `common` is answered from bitsets, and `rare` from its few candidates. */
const AGENT_COUNT = 70;
const QUERIES = ['capability=rare', 'capability=common&limit=3', 'limit=2'];

let rollcall: Rollcall;
let callers: Api[];

const registerAgent = (index: number, options = {}) =>
  rollcall.admin.register({
    card: buildCard(`agent-${index}`, {
      url: `https://agent-${index}.example.com/`,
      skills: index % 20 === 0 ? ['common', 'rare'] : ['common'],
    }),
    probe: 'none',
    ...options,
  });

beforeAll(async () => {
  rollcall = await Rollcall.start({ ROLLCALL_RATE_LIMIT: '0' });
  await Promise.all(Array.from({ length: AGENT_COUNT }, (_, index) => registerAgent(index)));
  callers = await Promise.all(
    ['x', 'y'].map((scope) => rollcall.createClient(`team-${scope}`, ['agents:read', scope])),
  );
});
afterAll(() => rollcall.stop());

test('after any change, each caller gets from a repeated URL what a new URL gives', async () => {
  const anyChange = fc.record({
    index: fc.constantFrom(0, 1, 20, 40, 55, 69),
    isDeleted: fc.constantFrom(false, false, true),
    priority: fc.constantFrom(0, 10),
    access: fc.record({
      visibility: fc.constantFrom(...VISIBILITIES, 'restricted'),
      scopes: fc.subarray(['x', 'y'], { minLength: 1 }),
    }),
  });
  let requestCount = 0;
  const property = fc.property(anyChange, async ({ index, isDeleted, priority, access }) => {
    const path = `/agents/agent-${index}`;
    await registerAgent(index, { priority });
    const { admin } = rollcall;
    assertSuccess(
      await (isDeleted ? admin.delete(`${path}?force=true`) : admin.patch(path, access)),
    );

    for (const caller of callers) {
      for (const query of QUERIES) {
        const repeated = await caller.get(`/agents?${query}`);
        // The range matches every agent, and only makes the URL new.
        const uncached = await caller.get(`/agents?${query}&version=>=0.0.${requestCount++}`);
        expect(assertSuccess(repeated)).toEqual(uncached.body);
      }
    }
  });
  await fc.assert(property, { numRuns: 40, endOnFailure: true });
});
