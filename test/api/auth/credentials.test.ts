import { createCertificateAuthority } from '../../support/certificates.js';
import { useRollcall } from '../../support/fixtures.js';
import { waitUntil } from '../../support/wait.js';

const ORIGIN = 'https://agents.example.com';
const rollcall = useRollcall({ ROLLCALL_LOG_LEVEL: 'debug' });
const putCredential = (name: string, overrides: object) =>
  rollcall.admin.put(`/credentials/${name}`, { origin: ORIGIN, ...overrides });

describe('an outbound credential', () => {
  test('is write-only, and survives a restart', async () => {
    const { ca, issue } = await createCertificateAuthority('corp');
    const { cert, key } = await issue('CN=rollcall');
    const created = await putCredential('mesh', {
      origin: 'HTTPS://Agents.example.com:443/',
      owner: 'corp/retail',
      headers: { 'X-Api-Key': 's3cret-value\n' },
      ca,
      cert: cert + key,
      key,
    });
    expect(created.body).toEqual({
      name: 'mesh',
      origin: ORIGIN,
      owner: 'corp/retail',
      headerNames: ['x-api-key'],
      ca: [{ subject: 'CN=corp', expiresAt: expect.any(String) }],
      cert: { subject: 'CN=rollcall', expiresAt: expect.any(String) },
    });

    await rollcall.shutDown();
    await waitUntil(() => expect(rollcall.child.stdout).toContain('Rollcall has stopped'));
    expect(rollcall.child.stdout).toContain('/credentials/:name');
    expect(rollcall.child.stdout).not.toMatch(/s3cret-value|PRIVATE KEY/);
    await rollcall.boot();
    expect((await rollcall.admin.get('/credentials')).body.credentials).toEqual([created.body]);
  });

  test('is unique per owner and origin', async () => {
    const headers = { authorization: 'Bearer a' };
    expect((await putCredential('one', { owner: 'search', headers })).status).toBe(200);
    expect((await putCredential('one', { owner: 'search', headers: { other: 'b' } })).status).toBe(
      200,
    );
    expect((await putCredential('two', { owner: 'search', headers })).body.detail).toContain(
      '"one"',
    );
    expect((await rollcall.admin.delete('/credentials/one')).status).toBe(204);
    expect((await rollcall.admin.delete('/credentials/one')).status).toBe(404);
    expect((await putCredential('two', { owner: 'search', headers })).status).toBe(200);
  });

  test('that is invalid is rejected with the field name, without echoing the secret', async () => {
    const { ca, issue } = await createCertificateAuthority('corp');
    const [{ cert, key }, other] = [await issue('CN=a'), await issue('CN=b')];
    const invalidInputs: [object, string][] = [
      [{}, 'headers'],
      [{ origin: `${ORIGIN}/a2a`, ca }, 'origin'],
      [{ origin: 'http://agents.example.com', ca }, 'origin'],
      [{ origin: 'https://me:s3cret@agents.example.com', ca }, 'origin'],
      [{ headers: { Host: 's3cret' } }, 'headers.Host'],
      [{ headers: { 'a b': 's3cret' } }, 'headers.a b'],
      [{ headers: { a: 's3cret\r\nb: c' } }, 'headers.a'],
      [{ ca: 's3cret' }, 'ca'],
      [{ ca: ca + ca.slice(0, 200) }, 'ca'],
      [{ cert }, 'key'],
      [{ key }, 'cert'],
      [{ cert, key: other.key }, 'key'],
    ];
    for (const [input, field] of invalidInputs) {
      const response = await putCredential('invalid', input);
      expect([response.status, response.body.field]).toEqual([400, field]);
      expect(response.text).not.toMatch(/s3cret|BEGIN/);
    }
  });
});
