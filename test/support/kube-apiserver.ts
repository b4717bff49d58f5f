import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, fetch } from 'undici';
import { createCertificateAuthority, LOOPBACK_NAMES } from './certificates.js';
import { waitUntil } from './wait.js';
import { findFreePort } from './ports.js';
import { Child } from './processes.js';

const BOOT_TIMEOUT_MS = 50_000;

/** A real Kubernetes API server with its etcd, on loopback. It has no nodes and no controllers. */
export class KubeApiServer {
  url = '';
  ca = '';
  readonly adminToken = randomBytes(16).toString('hex');
  private directory = '';
  private readonly children: Child[] = [];
  private dispatcher?: Agent;
  private spawnApiServer?: () => void;

  async start(): Promise<void> {
    const binDirectory = process.env.TEST_KUBERNETES_BIN;
    if (!binDirectory)
      throw new Error('TEST_KUBERNETES_BIN is not set: see .ci/setup/identity.sh.');
    this.directory = await mkdtemp(join(tmpdir(), 'rollcall-kube-'));
    const spawnProgram = (program: string, flags: Record<string, string | number>) => {
      const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
      this.children.push(new Child(join(binDirectory, program), args));
    };

    const etcdUrl = `http://127.0.0.1:${await findFreePort()}`;
    const peerUrl = `http://127.0.0.1:${await findFreePort()}`;
    spawnProgram('etcd', {
      'data-dir': join(this.directory, 'etcd'),
      'listen-client-urls': etcdUrl,
      'advertise-client-urls': etcdUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    });

    const { ca, issue } = await createCertificateAuthority('cluster');
    const servingCertificate = await issue('CN=kube-apiserver', LOOPBACK_NAMES);
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const pem = String(privateKey.export({ type: 'pkcs1', format: 'pem' }));
    const signingKey = await this.writeConfigFile('signing.key', pem);
    const port = await findFreePort();
    Object.assign(this, { ca, url: `https://127.0.0.1:${port}` });
    this.dispatcher = new Agent({ connect: { ca } });
    const apiServerFlags = {
      'etcd-servers': etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': port,
      'service-cluster-ip-range': '10.96.0.0/24',
      'tls-cert-file': await this.writeConfigFile('tls.crt', servingCertificate.cert),
      'tls-private-key-file': await this.writeConfigFile('tls.key', servingCertificate.key),
      'authorization-mode': 'RBAC',
      'token-auth-file': await this.writeConfigFile(
        'users',
        `${this.adminToken},admin,1,system:masters`,
      ),
      'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
      'service-account-key-file': signingKey,
      'service-account-signing-key-file': signingKey,
    };
    this.spawnApiServer = () => spawnProgram('kube-apiserver', apiServerFlags);
    await this.startApiServer();
  }

  /** Keeps etcd running, for `startApiServer`. */
  async killApiServer(): Promise<void> {
    await this.children.pop()?.kill();
  }

  async startApiServer(): Promise<void> {
    this.spawnApiServer?.();
    await waitUntil(() => this.sendRequest('/readyz'), BOOT_TIMEOUT_MS).catch((error: unknown) => {
      const output = this.children.map(({ stderr }) => stderr.slice(-1000)).join('\n');
      throw new Error(`The API server did not start: ${output}`, { cause: error });
    });
  }

  /** Authenticates as the cluster admin. A PATCH is a JSON merge patch. */
  async sendRequest(path: string, body?: object, method = body ? 'POST' : 'GET') {
    const headers = {
      authorization: `Bearer ${this.adminToken}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const options = { method, headers, body: JSON.stringify(body), dispatcher: this.dispatcher };
    const response = await fetch(this.url + path, options);
    const text = await response.text();
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${text}`);
    return response.headers.get('content-type')?.includes('json') && JSON.parse(text);
  }

  async createServiceAccount(namespace: string, name: string): Promise<void> {
    await this.sendRequest('/api/v1/namespaces', { metadata: { name: namespace } });
    await this.sendRequest(`/api/v1/namespaces/${namespace}/serviceaccounts`, {
      metadata: { name },
    });
  }

  /** Creates a projected service-account token. With no `audiences`, its audience is the API server. */
  async createToken(namespace: string, name: string, ...audiences: string[]): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (await this.sendRequest(path, { spec: { audiences } })).status.token;
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.kill()));
    if (this.directory) await rm(this.directory, { recursive: true, force: true });
  }

  private async writeConfigFile(name: string, contents: string): Promise<string> {
    await writeFile(join(this.directory, name), contents);
    return join(this.directory, name);
  }
}
