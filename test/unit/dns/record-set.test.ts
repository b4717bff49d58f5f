import * as fc from 'fast-check';
import { RecordSet } from '../../../src/dns/wire/record-set.js';
import { QUESTION_NAME } from '../../../src/dns/wire/record.js';

const splitRecords = (bytes: string) => bytes.split(QUESTION_NAME).slice(1);

test('selectRecords returns distinct complete records in rank order, up to maxBytes', async () => {
  const recordSpecs = fc.array(fc.tuple(fc.nat(3), fc.nat(2), fc.nat(20)), { maxLength: 30 });
  const property = fc.property(recordSpecs, fc.nat(400), (specs, maxBytes) => {
    const records = specs.map(([rank, weight, padding], n) => ({
      rank,
      weight,
      bytes: `<${n}${' '.repeat(padding)}>`,
    }));
    const { bytes, count } = new RecordSet(records).selectRecords(maxBytes);
    const selected = splitRecords(bytes).map((text) =>
      records.find((record) => record.bytes === text),
    );
    const omitted = records.filter((record) => !selected.includes(record));

    expect(bytes.length).toBeLessThanOrEqual(maxBytes);
    expect([selected.length, records.length - omitted.length]).toEqual([count, count]);
    expect(selected.map((record) => record?.rank)).toEqual(
      records
        .map(({ rank }) => rank)
        .sort((a, b) => a - b)
        .slice(0, count),
    );
    const isTooLong = (record) =>
      bytes.length + QUESTION_NAME.length + record.bytes.length > maxBytes;
    expect(omitted.length === 0 || omitted.some(isTooLong)).toBe(true);
  });
  await fc.assert(property);
});

test.each([
  { weights: [0, 0, 0, 0], shares: [0.25, 0.25, 0.25, 0.25] },
  { weights: [0, 10, 30, 60], shares: [0, 0.1, 0.3, 0.6] },
])('with weights $weights, records are first with probabilities $shares', ({ weights, shares }) => {
  const set = new RecordSet(weights.map((weight, n) => ({ rank: 0, weight, bytes: String(n) })));
  const firstRecords = Array.from(
    { length: 10_000 },
    () => splitRecords(set.selectRecords(100).bytes)[0],
  );
  for (const [n, share] of shares.entries())
    expect(
      firstRecords.filter((first) => first === String(n)).length / firstRecords.length,
    ).toBeCloseTo(share, 1);
});
