import { assertSuccess, type ApiResponse } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { useRollcall } from '../../support/fixtures.js';

interface Operation {
  parameters?: { name: string; in: string }[];
}

interface Route {
  method: string;
  template: string;
  queryNames: string[];
}

/** NUL, a surrogate in WTF-8, and a byte that is not UTF-8. */
const ENCODED_VALUES = ['a%00', '%ED%A0%80', '%FF'];
const UNSTORABLE_TEXTS = ['a\0', '\ud800'];

const rollcall = useRollcall({ ROLLCALL_RATE_LIMIT: '0' });
let routes: Route[] = [];

beforeAll(async () => {
  await rollcall.admin.register({ card: buildCard('sample') });
  const { paths } = assertSuccess(await rollcall.admin.get('/openapi.json')) as {
    paths: Record<string, Record<string, Operation>>;
  };
  routes = Object.entries(paths).flatMap(([template, operations]) =>
    Object.entries(operations).map(([method, { parameters = [] }]) => ({
      method: method.toUpperCase(),
      template,
      queryNames: parameters
        .filter((parameter) => parameter.in === 'query')
        .map(({ name }) => name),
    })),
  );
});

function fillTemplate(template: string): string {
  return template.replaceAll(/\{\w+\}/g, 'sample');
}

/** Returns the requests whose status is not expected. */
async function findUnexpected(
  requests: [method: string, path: string, body?: unknown][],
  isExpected: (status: number) => boolean = (status) => status >= 400 && status < 500,
): Promise<string[]> {
  expect(requests.length).toBeGreaterThan(5);
  const unexpected: string[] = [];
  for (const [method, path, body] of requests) {
    const { status } = await rollcall.admin.request(method, path, body);
    if (!isExpected(status)) unexpected.push(`${method} ${path}: ${status}`);
  }
  return unexpected;
}

test.each(ENCODED_VALUES)('%s in any path parameter gets a 4xx', async (value) => {
  const requests = routes.flatMap(({ method, template }) =>
    (template.match(/\{\w+\}/g) ?? []).map((parameter): [string, string] => [
      method,
      fillTemplate(template.replace(parameter, value)),
    ]),
  );
  expect(await findUnexpected(requests)).toEqual([]);
});

test('NUL in any query parameter gets a 400', async () => {
  const requests = routes.flatMap(({ method, template, queryNames }) =>
    [...queryNames, 'a%00'].map((name): [string, string] => [
      method,
      `${fillTemplate(template)}?${name}=a%00`,
    ]),
  );
  expect(await findUnexpected(requests, (status) => status === 400)).toEqual([]);
});

test.each(UNSTORABLE_TEXTS)('%j in any cursor gets a 400', async (text) => {
  const cursors = [text, [0, 0, 0, text], [0, text], [text, text]].map((position) =>
    Buffer.from(JSON.stringify(position)).toString('base64url'),
  );
  const requests = routes.flatMap(({ method, template, queryNames }) =>
    queryNames
      .filter((name) => name === 'cursor' || name === 'pageToken')
      .flatMap((name) =>
        cursors.map((cursor): [string, string] => [method, `${template}?${name}=${cursor}`]),
      ),
  );
  expect(await findUnexpected(requests, (status) => status === 400)).toEqual([]);
});

test.each(UNSTORABLE_TEXTS)('%j in any JSON body causes no 5xx', async (text) => {
  const body = { id: text, name: text, reason: text, card: buildCard(text), [text]: text };
  const requests = routes
    .filter(({ method }) => ['POST', 'PUT', 'PATCH'].includes(method))
    .map(({ method, template }): [string, string, object] => [
      method,
      fillTemplate(template),
      body,
    ]);
  expect(await findUnexpected(requests, (status) => status < 500)).toEqual([]);
});

test.each(UNSTORABLE_TEXTS)('%j in an MCP argument gets an error that names it', async (query) => {
  const params = { name: 'find_agents', arguments: { query } };
  const { status, body } = await rollcall.admin.post(
    '/mcp',
    { jsonrpc: '2.0', id: 1, method: 'tools/call', params },
    { accept: 'application/json, text/event-stream' },
  );
  expect(status).toBe(400);
  expect(body.error.message).toContain('params.arguments.query contains');
});

test.each(ENCODED_VALUES)('%s in any field of the token form gets a 4xx', async (value) => {
  const requests = [
    `grant_type=${value}`,
    `grant_type=client_credentials&client_id=${value}&client_secret=x`,
    `grant_type=client_credentials&client_id=admin&client_secret=${value}`,
    `grant_type=client_credentials&client_id=admin&scope=${value}&session=${value}`,
    `grant_type=refresh_token&refresh_token=${value}.${value}`,
    `grant_type=urn:rollcall:sign-in-link&code=${value}`,
  ].map((form): [string, string, string] => ['POST', '/oauth2/token', form]);
  expect(await findUnexpected(requests)).toEqual([]);
});

test.each(['authorization', 'content-type', 'if-none-match', 'origin', 'a2a-version'])(
  'a byte that is not UTF-8 in the header %s causes no 5xx',
  async (name) => {
    const responses: ApiResponse[] = await Promise.all(
      routes
        .filter(({ template }) => template !== '/events')
        .map(({ method, template }) =>
          rollcall.admin.request(method, fillTemplate(template), undefined, { [name]: 'a\xff' }),
        ),
    );
    expect(responses.filter(({ status }) => status >= 500)).toEqual([]);
  },
);
