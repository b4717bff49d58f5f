import { Rollcall } from '../../../clients/typescript/src/rollcall.js';
import { useMocks } from '../../support/fixtures.js';

const mock = useMocks();

test.each([
  ['before', () => new Promise(() => undefined)],
  [
    'during',
    (_, response) => {
      response.writeHead(200, { 'content-type': 'application/json' }).write('{"agents": [');
      return new Promise(() => undefined);
    },
  ],
])(
  'the error names the URL and the timeout when a replica stalls %s the response',
  async (_, stall) => {
    const { url } = await mock(stall);
    await expect(new Rollcall({ url, token: 'a', timeoutMs: 200 }).find()).rejects.toMatchObject({
      code: 'unreachable',
      message: `Cannot reach ${url}: no response within 0.2 s.`,
    });
  },
);
