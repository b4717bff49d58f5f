import { join } from 'node:path';
import { Child } from '../processes.js';
import type { TestCluster } from './test-cluster.js';

const NODE_NAME = 'mock-node';

type Pod = ReturnType<typeof JSON.parse>;

/** Runs the real Deployment and EndpointSlice controllers. The test does the kubelet's part. */
export class MockNode {
  private controllerManager?: Child;

  constructor(
    private readonly cluster: TestCluster,
    private readonly namespace: string,
  ) {}

  async start(kubeconfigPath: string): Promise<void> {
    const { cluster, namespace } = this;
    await cluster.createServiceAccount(namespace, 'default');
    await cluster.sendRequest('/api/v1/nodes', { metadata: { name: NODE_NAME } });
    this.controllerManager = new Child(
      join(process.env.TEST_KUBERNETES_BIN ?? '', 'kube-controller-manager'),
      [
        `--kubeconfig=${cluster.writeKubeconfig(kubeconfigPath, cluster.adminToken)}`,
        '--controllers=deployment-controller,replicaset-controller,endpointslice-controller',
        '--leader-elect=false',
        '--secure-port=0',
      ],
    );
  }

  /** The pods have a label `version`, and a container port named `agent`. */
  buildPodTemplate(app: string, version: string, containerPort: number): object {
    const container = { name: app, image: app, ports: [{ name: 'agent', containerPort }] };
    return {
      metadata: { labels: { app, version } },
      spec: { nodeName: NODE_NAME, containers: [container] },
    };
  }

  async listPods(): Promise<Pod[]> {
    return (await this.cluster.sendRequest(`/api/v1/namespaces/${this.namespace}/pods`)).items;
  }

  async setPodStatus(name: string, address: string, isReady: boolean): Promise<void> {
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
    const status = { phase: 'Running', podIP: address, podIPs: [{ ip: address }], conditions };
    const path = `/api/v1/namespaces/${this.namespace}/pods/${name}/status`;
    await this.cluster.sendRequest(path, { status }, 'PATCH');
  }

  async stop(): Promise<void> {
    await this.controllerManager?.kill();
  }
}
