import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { toAuditEvent } from '../../../src/events/audit/audit-event.js';
import type { Edit } from '../../../src/platform/change-log/change.js';

function mapRecord(kind: string, table: Edit['table'], after: object): unknown {
  const edits = [{ table, before: null, after }];
  const change = { seq: 1, stamp: 'a', at: '', actor: null, action: '', kind, subject: '', edits };
  return toAuditEvent(change).changes[0]?.after;
}

test('the records of release 0.1.0 keep every field but their secrets', () => {
  const rows = gunzipSync(readFileSync('test/fixtures/stored-data/0.1.0/export.jsonl.gz'))
    .toString()
    .split('\n')
    .filter((line) => line.startsWith('[') && line.includes(String.raw`"[{\"table\":`))
    .map((line) => JSON.parse(line) as string[]);
  const kinds = new Set<string>();
  for (const [, , , , , kind = '', , edits = ''] of rows) {
    for (const { table, after } of JSON.parse(edits) as Edit<{ secrets?: unknown }>[]) {
      if (!after || table === 'cards') continue;
      const { secrets: _secrets, ...expected } = after;
      expect(mapRecord(kind, table, after)).toEqual(expected);
      kinds.add(kind);
    }
  }
  expect([...kinds].join()).toBe('signer,rule,client,credential,agent,webhook,source');
});

test('a field that is not in the allow-list is omitted, at any depth', () => {
  const agent = { id: 'a', internal: 1, held: [{ digest: 'd', internal: 2 }] };
  expect(mapRecord('agent', 'agents', agent)).toEqual({ id: 'a', held: [{ digest: 'd' }] });
});

test('a record of an unknown kind shows only its id', () => {
  expect(mapRecord('future', 'resources', { id: 'a', key: 'b' })).toEqual({ id: 'a' });
});

test.each([
  ['signer', 'resources', { owners: ['retail'] }],
  [
    'agent',
    'leases',
    { endpointSource: 'card', violation: { rule: 'a', message: 'b', since: 'c' } },
  ],
  [
    'agent',
    'agents',
    { overrides: [{ drainExpiresAt: 'a' }], departure: { lastEndpointSource: 'card' } },
  ],
] as const)('an optional field of a %s is copied', (kind, table, record) => {
  expect(mapRecord(kind, table, record)).toEqual(record);
});

test.each([
  ['agent', 'instances', { refreshError: { message: 'URL failed' } }],
  ['agent', 'agents', { origin: { id: 'URL' } }],
  ['signer', 'resources', { fetchError: { message: 'URL failed' } }],
  ['source', 'resources', { state: { error: 'URL', skipped: [{ name: 'URL', reason: 'URL' }] } }],
] as const)('a URL in the text of a %s record (%s) is redacted', (kind, table, template) => {
  const buildRecord = (key: string): object =>
    JSON.parse(JSON.stringify(template).replaceAll('URL', `https://a.example/?key=${key}`));
  expect(mapRecord(kind, table, buildRecord('hunter2'))).toEqual(buildRecord('REDACTED'));
});
