import { useRollcall } from '../../support/fixtures.js';

const rollcall = useRollcall();

test('every reference in the document resolves to a schema', async () => {
  const { text, body } = await rollcall.anonymous.get('/openapi.json');
  const schemaReferences = Object.keys(body.components.schemas).map(
    (name) => `#/components/schemas/${name}`,
  );
  const references = [...text.matchAll(/"\$ref":"(.*?)"/g)].map(([, target]) => target);
  expect(references).toContain('#/components/schemas/Problem');
  expect(references.filter((target) => !schemaReferences.includes(target))).toEqual([]);
});

test('the Problem schema requires `code`', async () => {
  const { body } = await rollcall.anonymous.get('/openapi.json');
  expect(body.components.schemas.Problem.required).toContain('code');
});

test('a URL that is too long for the HTTP parser gets a problem document', async () => {
  const { status, headers, body } = await rollcall.admin.get(`/agents?tag=${'a'.repeat(20_000)}`);
  expect([status, headers.get('content-type')]).toEqual([431, 'application/problem+json']);
  expect(body).toMatchObject({ code: 'too_large', detail: expect.stringContaining('16384 bytes') });
});

test('every operation documents the problem document, in addition to any protocol-specific error', async () => {
  const { paths } = (await rollcall.anonymous.get('/openapi.json')).body;
  const getErrorMediaTypes = (operation: { responses: { default: { content: object } } }) =>
    Object.keys(operation.responses.default.content);
  for (const operation of Object.values<object>(paths).flatMap((path) => Object.values(path)))
    expect(getErrorMediaTypes(operation)).toContain('application/problem+json');
  expect(getErrorMediaTypes(paths['/ard/agents'].get)).toContain('application/json');
});
