import type { Sql } from '../../../src/platform/database/sql.js';
import { DnsFixture } from '../../support/dns-fixture.js';

const EMPTY_DATABASE = { query: () => Promise.resolve([]) } as unknown as Sql;

test('an iterator from before a reload yields only current views', async () => {
  const fixture = new DnsFixture();
  const { registry } = fixture;
  for (const id of ['first', 'deleted', 'changed'])
    fixture.register(id, 'https://old.test/', ['review']);
  const views = registry.listViews();
  views.next();

  (await registry.load(EMPTY_DATABASE))();
  fixture.register('changed', 'https://new.test/', ['review']);

  expect([...views].map(({ instances }) => instances[0]?.record.url)).toEqual([
    'https://new.test/',
  ]);
});
