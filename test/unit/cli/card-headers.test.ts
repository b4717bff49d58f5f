import { parseHeaderLines } from '../../../src/cli/card-headers.js';
import { loadCard } from '../../../src/cli/card-source.js';
import { buildCard } from '../../support/cards.js';
import { useMocks } from '../../support/fixtures.js';

const startMock = useMocks();

test('header lines are trimmed, and their names are lower-cased', () => {
  expect(parseHeaderLines('Authorization: Bearer a:b\r\n\nX-Key:c\n', 'the file')).toEqual({
    authorization: 'Bearer a:b',
    'x-key': 'c',
  });
});

test.each(['secret', 'X Key: secret', 'X-Key:', 'X-Key: sécret'])(
  'the error for the line "%s" has its number and not its text',
  (line) => {
    expect(() => parseHeaderLines(`A: b\n${line}`, 'the file')).toThrow(
      new Error('Line 2 of the file must be "Name: value", in printable ASCII.'),
    );
  },
);

test('a header follows a redirect within the origin, and no further', async () => {
  const other = await startMock(() => buildCard('Moved'));
  const agent = await startMock(({ path }, response) => {
    const location = path === '/moved.json' ? `${other.url}/card.json` : '/moved.json';
    response.writeHead(302, { location }).end();
  });
  await loadCard(`${agent.url}/card.json`, { 'x-api-key': 'secret' });
  const requests = [...agent.requests, ...other.requests];
  expect(requests.map(({ headers }) => headers['x-api-key'])).toEqual([
    'secret',
    'secret',
    undefined,
  ]);
});
