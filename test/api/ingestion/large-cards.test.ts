import { assertSuccess } from '../../support/api.js';
import { buildCard, buildSkill } from '../../support/cards.js';
import { useMocks, useRollcall } from '../../support/fixtures.js';
import { createTestKey } from '../../support/signing.js';

// A large card is parsed on a worker thread. The result must equal that for a small card.

const rollcall = useRollcall();
const mock = useMocks();
const SIZES = { small: 10, large: 200_000 };

const buildPaddedCard = (name: string, size: keyof typeof SIZES, overrides = {}) =>
  buildCard(`${name}-${size}`, {
    skills: [buildSkill('sorting', { description: 'x'.repeat(SIZES[size]) })],
    ...overrides,
  });

/** Asserts that `read` returns the same for both sizes, apart from the size's name, and returns it. */
async function assertSameForBothSizes(read: (size: keyof typeof SIZES) => Promise<unknown>) {
  const [small, large] = [await read('small'), await read('large')];
  expect(JSON.stringify(large).replaceAll('large', 'small')).toBe(JSON.stringify(small));
  return small;
}

test('its findings and its history are the same', async () => {
  const { admin } = rollcall;
  const result = await assertSameForBothSizes(async (size) => {
    await admin.register({
      card: buildPaddedCard('plain', size, { capabilities: { streaming: true } }),
    });
    await admin.register({ card: buildPaddedCard('plain', size, { version: '1.1.0' }) });
    const { revisions } = assertSuccess(await admin.get(`/agents/plain-${size}/revisions`));
    const { findings } = await admin.getAgent(`plain-${size}`);
    return { findings, version: revisions[0].version, differences: revisions[0].differences };
  });
  expect(result).toMatchObject({
    findings: expect.arrayContaining([expect.objectContaining({ code: 'breaking_change' })]),
    version: '1.1.0',
    differences: [{ path: 'version' }, { path: 'capabilities.streaming', kind: 'removed' }],
  });
});

test('a rejection keeps its code and its field', async () => {
  const rejection = await assertSameForBothSizes(async (size) => {
    const invalidCard = buildPaddedCard('broken', size, { version: '\0' });
    return (await rollcall.admin.post('/agents', { card: invalidCard, probe: 'none' })).body;
  });
  expect(rejection).toMatchObject({ status: 400, code: 'invalid_document', field: 'version' });
});

test('an invalid inline card is logged under the id option', async () => {
  for (const size of ['small', 'large'] as const) {
    const id = `logged-${size}`;
    await rollcall.admin.post('/agents', {
      id,
      card: buildPaddedCard('invalid', size, { version: '\0' }),
    });
    const { refusals } = assertSuccess(await rollcall.admin.get('/refusals'));
    expect(refusals[0]).toMatchObject({ agent: id, code: 'invalid_document', field: 'version' });
  }
});

test('its signature is verified, and fails once it is altered', async () => {
  const { admin } = rollcall;
  const key = await createTestKey();
  assertSuccess(
    await admin.post('/signers', { name: 'us', jwks: key.jwks, domains: ['example.com'] }),
  );
  const outcomes = await assertSameForBothSizes(async (size) => {
    const signed = await key.sign(buildPaddedCard('signed', size));
    const altered = { card: { ...signed, version: '9.0.0' }, probe: 'none' };
    return [
      (await admin.register({ card: signed })).agent.trust,
      (await admin.post('/agents', altered)).body.code,
    ];
  });
  expect(outcomes).toEqual(['verified', 'invalid_signature']);
});

test('it can be fetched from its URL', async () => {
  const capabilities = await assertSameForBothSizes(async (size) => {
    const { url } = await mock(() => buildPaddedCard('fetched', size));
    return (await rollcall.admin.register({ cardUrl: url })).agent.capabilities;
  });
  expect(capabilities).toEqual(['sorting']);
});

test('any other body has a lower limit', async () => {
  const { status, body } = await rollcall.admin.post('/clients', { id: 'x'.repeat(300_000) });
  expect([status, body.detail]).toEqual([
    413,
    'The request body exceeds the maximum size of 262144 bytes.',
  ]);
});

test.each(['/ard/search', '/agents'])(
  'excessive nesting in a large body for %s is rejected, and later requests succeed',
  async (path) => {
    const nested = `{"name":"deep","x":${'['.repeat(5000)}${']'.repeat(5000)}}${' '.repeat(40_000)}`;
    const { status, text } = await rollcall.admin.post(path, nested);
    expect([status, text]).toEqual([400, expect.stringContaining('nested more than')]);
    expect(
      (await rollcall.admin.register({ card: buildPaddedCard('later', 'large') })).agent.id,
    ).toBe('later-large');
  },
);
