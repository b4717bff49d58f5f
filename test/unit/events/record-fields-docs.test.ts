import { readFileSync } from 'node:fs';
import { FIELDS_BY_KIND } from '../../../src/events/audit/record-fields.js';

test('docs/events.md lists exactly the fields of each kind of audit record', () => {
  const page = readFileSync(new URL('../../../docs/events.md', import.meta.url), 'utf8');
  const [table = ''] = page.slice(page.indexOf('| `record`')).split('\n\n');
  const documented = table
    .split('\n')
    .slice(2)
    .map((row) => {
      const [kind, ...names] = row.match(/\w+/g) ?? [];
      return [kind, names.toSorted()];
    });
  const exposed = Object.entries(FIELDS_BY_KIND).map(([kind, fields]) => [
    kind,
    fields.flatMap((field) => (typeof field === 'string' ? field : Object.keys(field))).toSorted(),
  ]);
  expect(documented).toEqual(exposed);
});
