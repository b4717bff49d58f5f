import { assertSuccess } from '../../support/api.js';
import { buildCard } from '../../support/cards.js';
import { waitUntil } from '../../support/wait.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey, type TestKey } from '../../support/signing.js';
import { Watcher } from '../../support/watcher.js';

const rollcall = useRollcall();
const startMock = useMocks();
let acme: TestKey;

beforeAll(async () => {
  acme = await createTestKey();
  await rollcall.admin.post('/signers', {
    name: 'acme',
    jwks: acme.jwks,
    domains: ['Example.com'],
  });
});

const submitCard = (card: object, options = {}) =>
  rollcall.admin.post('/agents', { card, probe: 'none', ttl: 600, ...options });
const getTrust = async (id: string) => (await rollcall.admin.getAgent(id)).trust;
const waitForTrust = (id: string, trust: string) =>
  waitUntil(async () => expect(await getTrust(id)).toBe(trust));
const listFindingCodes = async (id: string) =>
  (await rollcall.admin.getAgent(id)).findings.map(({ code }) => code);

describe('a signed card', () => {
  test("is verified only at its signer's domains", async () => {
    const signed = await acme.sign(
      buildCard('signed', { description: 'Revisión de código', 'x-vendor': { a: 1 } }),
    );
    await submitCard(signed);
    const copy = await submitCard(signed, { endpoint: 'https://agent.example.com.example.net/' });
    expect(copy.body.warnings[0]).toMatchObject({
      code: 'trust_partial',
      message: expect.stringContaining('outside the domains'),
    });

    const [entry] = (await rollcall.admin.get('/agents?trust=verified')).body.agents;
    expect(entry.instances).toMatchObject([
      { url: 'https://agent.example.com/', trust: 'verified' },
    ]);
  });

  test('is served in a form that still verifies', async () => {
    const members = { description: 'Revisión de código', 'x-vendor': { a: 1 } };
    assertSuccess(await submitCard(await acme.sign(buildCard('served', members))));
    const served = (await rollcall.admin.get('/agents/served/card')).text;
    expect((await submitCard(JSON.parse(served), { id: 'served-again' })).body.agent.trust).toBe(
      'verified',
    );
    expect((await rollcall.admin.getAgent('served-again')).instances[0].signature).toEqual({
      signer: 'acme',
      kid: acme.kid,
      form: expect.any(String),
      uncovered: [],
    });
  });

  test('keeps its trust while its agent is offline', async () => {
    const { lease } = (await submitCard(await acme.sign(buildCard('offline')))).body;
    await rollcall.admin.delete(`/leases/${lease.id}`);
    expect(await rollcall.admin.getAgent('offline')).toMatchObject({
      status: 'offline',
      trust: 'verified',
    });
  });

  test('with an uncovered security field is partial, and lists it', async () => {
    const secured = {
      securitySchemes: { key: { apiKeySecurityScheme: { name: 'X-Key', location: 'header' } } },
      securityRequirements: [{ schemes: { key: { list: [] } } }],
    };
    await submitCard(await acme.signAs('pruned', buildCard('pruned', secured)));
    expect((await rollcall.admin.getAgent('pruned')).instances).toMatchObject([
      {
        trust: 'partial',
        signature: {
          form: 'pruned',
          uncovered: expect.arrayContaining([expect.stringMatching(/^securityRequirements/)]),
        },
      },
    ]);
  });

  test('that was edited, or has a duplicate JSON key, is rejected', async () => {
    const signed = await acme.sign(buildCard('edited'));
    const duplicateKeyJson = JSON.stringify(signed).replace('{', '{"description":"first",');
    for (const response of [
      await submitCard({ ...signed, version: '9' }),
      await rollcall.admin.post('/agents', `{"probe":"none","card":${duplicateKeyJson}}`),
    ]) {
      expect(response.body).toMatchObject({ status: 422, code: 'invalid_signature' });
    }
    expect((await rollcall.admin.get('/agents/edited')).status).toBe(404);
  });

  test('cannot supply its own key: its jku is not fetched', async () => {
    const unenrolledKey = await createTestKey();
    const { url, requests } = await startMock(() => unenrolledKey.jwks);
    expect(
      (await submitCard(await unenrolledKey.sign(buildCard('self-made'), { jku: url }))).body.agent
        .trust,
    ).toBe('untrusted');
    expect(requests).toEqual([]);
  });

  test('cannot be replaced by an unsigned or untrusted card until an admin allows it', async () => {
    const team = await rollcall.createClient('signing-team');
    await team.register({ card: await acme.sign(buildCard('sticky')) });
    for (const untrustedCard of [
      buildCard('sticky'),
      await (await createTestKey()).sign(buildCard('sticky')),
    ]) {
      expect(
        (await team.post('/agents', { card: untrustedCard, probe: 'none' })).body,
      ).toMatchObject({
        status: 403,
        code: 'signature_required',
      });
    }
    expect((await team.patch('/agents/sticky', { requiresSignature: false })).status).toBe(403);
    await rollcall.admin.patch('/agents/sticky', { requiresSignature: false });
    expect((await team.register({ card: buildCard('sticky') })).agent.trust).toBe('unsigned');
    expect(await listFindingCodes('sticky')).toContain('signature_removed');
  });

  test('can be rolled back, which adds a finding', async () => {
    const [first, second] = [
      await acme.sign(buildCard('rolled')),
      await acme.sign(buildCard('rolled', { version: '2.0.0' })),
    ];
    for (const card of [first, second]) await submitCard(card, { ttl: undefined });
    expect(await listFindingCodes('rolled')).not.toContain('rollback');
    expect((await submitCard(first, { ttl: undefined })).body).toMatchObject({
      agent: { trust: 'verified' },
      warnings: [{ code: 'rollback' }],
    });
    expect(await listFindingCodes('rolled')).toContain('rollback');
  });
});

describe('a signer', () => {
  test('updates the trust of stored cards when created, updated and deleted, and notifies watchers', async () => {
    const key = await createTestKey();
    const signed = await key.sign(buildCard('late', { skills: ['late'] }));
    await submitCard(signed);
    await submitCard({ ...signed, name: 'forged', skills: [] });
    const watcher = await new Watcher().connect(rollcall.admin, 'capability=late&trust=verified');

    await rollcall.admin.post('/signers', {
      name: 'late',
      jwks: key.jwks,
      domains: ['example.com'],
    });
    await waitForTrust('late', 'verified');
    await waitUntil(async () =>
      expect(await listFindingCodes('forged')).toContain('invalid_signature'),
    );
    expect(await getTrust('forged')).toBe('untrusted');
    await rollcall.admin.patch('/signers/late', { domains: ['example.org'] });
    await waitForTrust('late', 'partial');
    await rollcall.admin.delete('/signers/late');
    await waitForTrust('late', 'untrusted');

    expect(watcher.summary).toEqual(['snapshot 0', 'put late', 'remove late']);
    watcher.close();
    expect((await submitCard(signed)).status).toBe(200);
  });

  test('is no longer trusted once its key expires', async () => {
    const key = await createTestKey();
    const signed = await key.sign(buildCard('expiring'));
    const jwks = { keys: [{ ...key.publicJwk, exp: Math.ceil(Date.now() / 1000) + 3 }] };
    await rollcall.admin.post('/signers', { name: 'expiring', jwks, domains: ['example.com'] });
    expect((await submitCard(signed)).body.agent.trust).toBe('verified');
    await waitForTrust('expiring', 'untrusted');
  });

  test('with a JWKS URL supports key rotation, a JWKS outage and key removal', async () => {
    const [a, b, unknownKey] = [
      await createTestKey(),
      await createTestKey(),
      await createTestKey(),
    ];
    const buildRotatingCard = (name: string) =>
      buildCard(name, { url: 'https://agent.rotating.example/' });
    let published: TestKey[] | undefined = [a];
    const { url, requests } = await startMock((_, response) =>
      published
        ? { keys: published.map(({ publicJwk }) => publicJwk) }
        : response.writeHead(503).end(),
    );
    await rollcall.admin.post('/signers', {
      name: 'rotating',
      jwksUrl: url,
      domains: ['rotating.example'],
      refreshInterval: 3600,
    });
    await submitCard(await a.sign(buildRotatingCard('key-a')));

    published = [a, b];
    const unknownKeyCards = await Promise.all(
      [1, 2, 3, 4].map((index) => unknownKey.sign(buildRotatingCard(`unknown-key-${index}`))),
    );
    expect((await submitCard(await b.sign(buildRotatingCard('key-b')))).body.agent.trust).toBe(
      'verified',
    );
    await Promise.all(unknownKeyCards.map((card) => submitCard(card)));
    expect(requests.length).toBeLessThanOrEqual(3);

    published = undefined;
    await rollcall.admin.patch('/signers/rotating', { refreshInterval: 1 });
    await waitUntil(async () =>
      expect((await rollcall.admin.get('/signers')).text).toMatch(/fetchError.*503/),
    );
    expect(await getTrust('key-a')).toBe('verified');

    published = [b];
    await waitForTrust('key-a', 'untrusted');
    expect(await getTrust('key-b')).toBe('verified');
  });

  test.each([
    [{ jwks: { keys: [{ kty: 'oct', k: 'AAAA', kid: 'k' }] } }, 'jwks.keys[0]'],
    [{ jwksUrl: 'http://keys.example.com/' }, 'jwksUrl'],
    [{}, 'jwks'],
    [{ jwks: {}, domains: ['*.example.com'] }, 'domains[0]'],
  ])('%j is rejected with the field name', async (overrides, field) => {
    expect(
      (
        await rollcall.admin.post('/signers', {
          name: 'bad',
          domains: ['example.com'],
          ...overrides,
        })
      ).body,
    ).toMatchObject({ status: 400, field });
  });
});
