import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });

const registerAgent = (id: string, url: string, options = {}) =>
  rollcall.admin.register({ id, card: buildCard(id, { url, skills: [id] }), ...options });

test.each([
  ['prometheus', []],
  ['traefik', {}],
])('the %s feed is valid without agents', async (feed, expected) => {
  expect((await rollcall.admin.get(`/feeds/${feed}?capability=none`)).body).toEqual(expected);
});

describe.each(['prometheus', 'traefik'])('the %s feed', (feed) => {
  test('keeps its ETag until a matching agent changes', async () => {
    const path = `/feeds/${feed}?capability=${feed}`;
    const etag = (await rollcall.admin.get(path)).headers.get('etag') ?? '';
    const getStatus = async () =>
      (await rollcall.admin.get(path, { 'if-none-match': etag })).status;
    await registerAgent('unrelated', `https://${feed}.example.com/`);
    expect(await getStatus()).toBe(304);
    await registerAgent(feed, 'https://a.example.com/');
    expect(await getStatus()).toBe(200);
  });

  test('names an unknown parameter', async () => {
    expect((await rollcall.admin.get(`/feeds/${feed}?limit=1`)).text).toMatch(/400.*limit/);
  });
});

test("a client's secret is accepted on a feed, and on no other route", async () => {
  const client = { id: 'gateway', scopes: ['agents:read'] };
  const { secret } = assertSuccess(await rollcall.admin.post('/clients', client));
  const getStatus = async (path: string, password: string) => {
    const authorization = `Basic ${btoa(`gateway:${password}`)}`;
    return (await rollcall.anonymous.get(path, { authorization })).status;
  };
  expect(await getStatus('/feeds/traefik', secret)).toBe(200);
  expect(await getStatus('/feeds/traefik', 'incorrect')).toBe(401);
  expect(await getStatus('/agents', secret)).toBe(401);
  await rollcall.admin.delete('/clients/gateway');
  expect(await getStatus('/feeds/traefik', secret)).toBe(401);
});

test.each([
  ['https://[::1]/a2a', '[::1]:443', 'https'],
  ['http://a.example.com:81/?x=1', 'a.example.com:81', 'http'],
])('the endpoint %s is the target %s with %s', async (url, target, scheme) => {
  await registerAgent(scheme, url);
  expect((await rollcall.admin.get(`/feeds/prometheus?skill=${scheme}`)).body).toMatchObject([
    { targets: [target], labels: { __scheme__: scheme } },
  ]);
});

test('a feed of over 2 MiB is streamed whole, with a stable ETag', async () => {
  const labels = Object.fromEntries(
    Array.from({ length: 32 }, (_, index) => [`${index}`.padEnd(128, 'n'), 'v'.repeat(256)]),
  );
  await Promise.all(
    Array.from({ length: 170 }, (_, index) =>
      registerAgent('large', `https://h${index}.example.com/`, { labels }),
    ),
  );
  const path = '/feeds/prometheus?capability=large';
  const [first, second] = [await rollcall.admin.get(path), await rollcall.admin.get(path)];
  expect([first.headers.get('transfer-encoding'), first.body.length]).toEqual(['chunked', 170]);
  expect(second.text).toBe(first.text);
  const headers = { 'if-none-match': first.headers.get('etag') ?? '' };
  expect((await rollcall.admin.get(path, headers)).status).toBe(304);
});
