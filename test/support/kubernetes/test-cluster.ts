import { readFileSync, writeFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { KubeApiServer } from '../kube-apiserver.js';
import { POD_PORT } from './mock-pods.js';

export const SELECTOR = 'rollcall/discover=true';
export const DISCOVER_LABEL = { 'rollcall/discover': 'true' };
export const DISCOVERY_ENV = {
  ROLLCALL_KUBERNETES_SELECTOR: SELECTOR,
  ROLLCALL_EGRESS_ALLOW: '10.244.0.0/16,fd00:244::/64',
};
export const RBAC_PATH = '/apis/rbac.authorization.k8s.io/v1';
const RBAC_MANIFEST = 'k8s/components/discovery/rbac.yaml';

export interface TestEndpoint {
  address: string;
  conditions?: object;
}

export interface ServiceOptions {
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
  spec?: object;
}

/** An API server, with methods for the objects that discovery reads. A key is `<namespace>/<name>`. */
export class TestCluster extends KubeApiServer {
  /** Returns a token of Rollcall's service account. */
  async createRollcallAccount(): Promise<string> {
    await this.createServiceAccount('rollcall', 'rollcall');
    return this.createToken('rollcall', 'rollcall');
  }

  /** Creates the role and the binding that users install. */
  async grantDiscoveryRole(): Promise<void> {
    for (const document of parseAllDocuments(readFileSync(RBAC_MANIFEST, 'utf8'))) {
      const resource = document.toJS() as { kind: string };
      await this.sendRequest(`${RBAC_PATH}/${resource.kind.toLowerCase()}s`, resource);
    }
  }

  writeKubeconfig(path: string, token: string, server = this.url, ca = this.ca): string {
    const cluster = { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') };
    const config = {
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
    writeFileSync(path, JSON.stringify(config));
    return path;
  }

  async createNamespace(name: string, labels: Record<string, string> = {}): Promise<void> {
    await this.sendRequest('/api/v1/namespaces', { metadata: { name, labels } });
  }

  /** The Service has no selector, so its slices are only those of `createSlice`. */
  async createService(
    key: string,
    endpoints?: TestEndpoint[],
    { annotations, labels = DISCOVER_LABEL, spec }: ServiceOptions = {},
  ): Promise<void> {
    const [namespace, name] = key.split('/');
    await this.sendRequest(`/api/v1/namespaces/${namespace}/services`, {
      metadata: { name, labels, annotations },
      spec: { ports: [{ name: 'http', port: 80, targetPort: POD_PORT }], ...spec },
    });
    if (endpoints) await this.createSlice(key, endpoints);
  }

  async createSlice(key: string, endpoints: TestEndpoint[], addressType = 'IPv4'): Promise<void> {
    const [namespace, name] = key.split('/');
    await this.sendRequest(`/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`, {
      metadata: {
        name: `${name}-${addressType.toLowerCase()}`,
        labels: { 'kubernetes.io/service-name': name },
      },
      addressType,
      ports: [{ name: 'http', port: POD_PORT }],
      endpoints: endpoints.map(toSliceEndpoint),
    });
  }

  async setEndpoints(key: string, endpoints: TestEndpoint[]): Promise<void> {
    const [namespace, name] = key.split('/');
    const path = `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices/${name}-ipv4`;
    await this.sendRequest(path, { endpoints: endpoints.map(toSliceEndpoint) }, 'PATCH');
  }

  async patchServiceMetadata(key: string, metadata: object): Promise<void> {
    await this.sendRequest(getServicePath(key), { metadata }, 'PATCH');
  }

  async deleteService(key: string): Promise<void> {
    await this.sendRequest(getServicePath(key), undefined, 'DELETE');
  }
}

function getServicePath(key: string): string {
  return `/api/v1/namespaces/${key.replace('/', '/services/')}`;
}

function toSliceEndpoint({ address, conditions = { ready: true } }: TestEndpoint): object {
  return { addresses: [address], conditions };
}
