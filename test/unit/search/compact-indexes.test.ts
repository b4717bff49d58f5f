import * as fc from 'fast-check';
import { getCapabilities, type AgentView } from '../../../src/registry/agent-view.js';
import { Postings } from '../../../src/search/text/lexical/postings.js';
import { getUniqueWord } from '../../support/costly-registrations.js';
import { DnsFixture } from '../../support/dns-fixture.js';

const KEYS = ['k', 'l', 'm', 'n'];
/** An agent's id with its new capabilities, or with null to delete it. */
const anyChanges = fc.array(
  fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.option(fc.subarray(KEYS))),
  { maxLength: 15 },
);

function applyChange(fixture: DnsFixture, [id, keys]: [string, string[] | null]): void {
  if (keys) fixture.register(id, `https://${id}.example.com/`, keys, { ttl: undefined });
  else if (fixture.registry.get(id)) fixture.put(id, undefined);
}

function findAgentsWithKey({ registry }: DnsFixture, key: string): Set<AgentView> {
  const views = [...registry.listViews()];
  return new Set(views.filter(({ card }) => getCapabilities(card).includes(key)));
}

test("a capability's generation ends when one of its agents changes", async () => {
  await fc.assert(
    fc.property(anyChanges, (changes) => {
      const fixture = new DnsFixture();
      for (const change of changes) {
        const snapshots = KEYS.map((key) => ({
          key,
          generation: fixture.registry.getGeneration(key),
          previousViews: findAgentsWithKey(fixture, key),
        }));
        applyChange(fixture, change);
        const changed = snapshots.filter(
          ({ key, previousViews }) =>
            findAgentsWithKey(fixture, key).symmetricDifference(previousViews).size > 0,
        );
        expect(changed.filter(({ generation }) => generation.isCurrent)).toEqual([]);
      }
    }),
    { numRuns: 100 },
  );
});

test('postings and prefix lookups equal those of a plain map, also after a rewrite', async () => {
  const anyTerm = fc.oneof(
    fc.constantFrom('a', 'word', '天气', 'bbbb2'),
    fc.nat(3000).map(getUniqueWord),
  );
  const anyTerms = fc.array(anyTerm, { minLength: 1000, maxLength: 3000 });
  await fc.assert(
    fc.asyncProperty(
      anyTerms,
      anyTerms,
      fc.integer({ min: 1, max: 9 }),
      async (first, second, divisor) => {
        const postings = new Postings();
        const expected = new Map<string, number[]>();
        const addAll = (terms: string[]): void =>
          terms.forEach((term, index) => {
            postings.append(postings.addTerm(term), 2 ** 32 - 1 - index);
            expected.getOrInsertComputed(term, () => []).push(2 ** 32 - 1 - index);
          });
        addAll(first);
        await postings.rewrite((posting) => (posting % divisor === 0 ? posting - 1 : undefined));
        for (const [term, list] of expected) {
          const retained = list.filter((posting) => posting % divisor === 0);
          if (retained.length === 0) expected.delete(term);
          else
            expected.set(
              term,
              retained.map((posting) => posting - 1),
            );
        }
        addAll(second);

        const terms = [...new Set([...first, ...second])];
        expect(terms.map((term) => [...postings.get(term)])).toEqual(
          terms.map((term) => expected.get(term) ?? []),
        );
        const prefixTerms = [...expected.keys()].filter((term) => /^bbbb[a-z]*$/.test(term));
        expect(postings.getTermsWithPrefix('bbbbx', 10_000)).toEqual(prefixTerms);
        expect(postings.getTermsWithPrefix('bbbbx', 3)).toEqual(prefixTerms.slice(0, 3));
      },
    ),
    { numRuns: 10 },
  );
});
