import * as fc from 'fast-check';
import { orderViews } from '../../../src/protocols/feeds/feed.js';
import type { AgentView } from '../../../src/registry/agent-view.js';

const VIEWS = Array.from({ length: 2500 }, (_, n) => ({ agent: { id: `a${n}` } }) as AgentView);

test("a feed has every agent once, in an order that is independent of the index's", async () => {
  const listIds = async (views: AgentView[]) =>
    (await orderViews(views)).map(({ agent }) => agent.id);
  const expected = await listIds(VIEWS);
  expect(expected.toSorted()).toEqual(VIEWS.map(({ agent }) => agent.id).toSorted());
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(VIEWS, { minLength: VIEWS.length }), async (views) => {
      expect(await listIds(views)).toEqual(expected);
    }),
    { numRuns: 5 },
  );
});
