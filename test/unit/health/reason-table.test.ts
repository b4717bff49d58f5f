import { readFileSync } from 'node:fs';
import { explainReason } from '../../../src/health/reason-table.js';

const PASSING_REASONS = ['a2a_reply', 'card_served', 'http_200', 'lease_alive', 'assumed'];

test('exactly the documented reasons that call for action have a cause and a fix', () => {
  const [, section = ''] =
    /## Reasons\n(.*?)\n## /s.exec(readFileSync('docs/health.md', 'utf8')) ?? [];
  const reasons = (section.match(/^\|[^|]*/gm) ?? []).flatMap(
    (cell) => cell.match(/(?<=`)\w+(?=`)/g) ?? [],
  );
  expect(reasons.length).toBeGreaterThan(30);
  expect(reasons.filter((reason) => !explainReason(reason))).toEqual(PASSING_REASONS);
});

test.each([
  ['http_302', 'redirects'],
  ['http_400', 'protocol version'],
  ['http_401', 'credential'],
  ['http_404', 'deployed'],
  ['http_405', 'path and the binding'],
  ['http_429', 'rate limit'],
  ['http_503', 'logs'],
])('the fix for %s depends on its status', (reason, expected) => {
  expect(explainReason(reason)?.fix).toContain(expected);
});
