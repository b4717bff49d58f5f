import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

export async function createSigningKey(alg = 'ES256') {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  const kid: string = randomUUID();
  return { alg, kid, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

export type SigningKey = Awaited<ReturnType<typeof createSigningKey>>;

/** A loopback OIDC issuer that signs any claims, and responds with 502 while `isDown` is set. */
export class MockIssuer {
  url = '';
  keys: SigningKey[] = [];
  isDown = false;
  keyFetchCount = 0;

  private readonly server = createServer(({ url }, response) => {
    if (url === '/keys') this.keyFetchCount++;
    if (this.isDown) response.writeHead(502).end();
    else if (url === '/keys')
      response.end(JSON.stringify({ keys: this.keys.map(({ jwk }) => jwk) }));
    else response.end(JSON.stringify(this.metadata));
  });

  private get metadata() {
    return {
      issuer: this.url,
      jwks_uri: `${this.url}/keys`,
      authorization_endpoint: `${this.url}/authorize`,
      token_endpoint: `${this.url}/token`,
    };
  }

  async start(): Promise<void> {
    this.keys = [await createSigningKey()];
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  sign(claims: object = {}, { alg, kid, privateKey } = this.keys[0] as SigningKey) {
    const exp = Math.floor(Date.now() / 1000) + 600;
    return new SignJWT({ iss: this.url, aud: 'rollcall', sub: 'ada', exp, ...claims })
      .setProtectedHeader({ alg, kid })
      .sign(privateKey);
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
