import { ANONYMOUS_VIEWER } from '../../../src/domain/agents/access.js';
import { toPeerQuery } from '../../../src/protocols/ard/peer-query.js';

const LOCAL = 'urn:air:local.test:prod/billing';
const REMOTE = 'urn:air:peer.test:retail/billing';

test.each([
  [['default'], { tags: 'a' }, { tags: 'a' }],
  [['prod'], {}, undefined],
  ['*', { 'metadata.namespace': 'prod' }, undefined],
  ['*', { 'metadata.namespace': ['prod', 'default'] }, {}],
  ['*', { "$.metadata['namespace']": 'prod' }, undefined],
  ['*', { '$.identifier': LOCAL }, undefined],
  ['*', { identifier: LOCAL }, undefined],
  ['*', { identifier: [LOCAL, REMOTE] }, { identifier: [REMOTE] }],
] as const)('in %j, the filter %j is forwarded as %j', (selectedNamespaces, filter, expected) => {
  const viewer = { ...ANONYMOUS_VIEWER, selectedNamespaces };
  const query = { text: 'pay', filter } as Parameters<typeof toPeerQuery>[0];
  expect(toPeerQuery(query, viewer, 'local.test')?.filter).toEqual(expected);
});
