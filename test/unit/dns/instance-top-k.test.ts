import * as fc from 'fast-check';
import type { InstanceView } from '../../../src/registry/agent-view.js';
import { InstanceTopK, TOP_K_SIZE } from '../../../src/dns/zone/instance-top-k.js';

test('the result equals a full sort that keeps the best instance for each key', async () => {
  const sizes = fc.integer({ min: 1, max: 4 * TOP_K_SIZE });
  const property = fc.property(sizes, sizes, (instanceCount, keyCount) => {
    const instances = Array.from({ length: instanceCount }, (_, n) => ({
      record: { id: String(n) },
      status: 'healthy',
      probe: n % 7 === 0 ? 'assume' : 'none',
      priority: n % 3,
      weight: n % 5,
    })) as InstanceView[];
    const getKey = ({ record }: InstanceView) => Number(record.id) % keyCount;
    const getTieBreaker = ({ record }: InstanceView) =>
      ((Number(record.id) * 7919) % 10_007) / 10_007;

    const seenKeys = new Set<number>();
    const expected = instances
      .toSorted(
        (a, b) =>
          Number(a.probe === 'assume') - Number(b.probe === 'assume') ||
          a.priority - b.priority ||
          b.weight - a.weight ||
          getTieBreaker(a) - getTieBreaker(b),
      )
      .filter((instance) => !seenKeys.has(getKey(instance)) && seenKeys.add(getKey(instance)));
    expect(new InstanceTopK(getKey, getTieBreaker).addInstances(instances).listInstances()).toEqual(
      expected.slice(0, TOP_K_SIZE),
    );
  });
  await fc.assert(property, { numRuns: 30 });
});
