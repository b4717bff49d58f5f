import { parseAllDocuments } from 'yaml';
import { runCommand } from '../commands.js';

export type Resource = ReturnType<typeof JSON.parse>;

/** The API server has no schemas for these, since no operator is installed. */
const OPERATOR_API_GROUPS = /cert-manager\.io|cnpg\.io|monitoring\.coreos\.com/;

export function parseResources(text: string): Resource[] {
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

export async function runKustomize(directory: string): Promise<Resource[]> {
  return parseResources(await runCommand(['kustomize', 'build', directory]));
}

/** `values` are arguments of `--set`. */
export function toHelmFlags(values: string[]): string[] {
  const allValues = ['image.repository=registry.example.com/rollcall', ...values];
  return allValues.map((value) => `--set=${value}`);
}

export async function renderChart(values: string[], namespace = 'rollcall'): Promise<Resource[]> {
  const command = ['helm', 'template', 'rollcall', 'k8s/chart', `--namespace=${namespace}`];
  return parseResources(await runCommand([...command, ...toHelmFlags(values)]));
}

/** `kubeconfig` is the path of the cluster admin's file. */
export function applyResources(kubeconfig: string, resources: Resource[], ...flags: string[]) {
  const items = resources.filter(({ apiVersion }) => !OPERATOR_API_GROUPS.test(apiVersion));
  const connectionFlags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${kubeconfig}.cache`];
  // A pod template that violates its namespace's security standard is only a warning.
  const strictFlags = ['--validate=strict', '--warnings-as-errors'];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  return runCommand(['kubectl', 'apply', '-f-', ...connectionFlags, ...strictFlags, ...flags], {
    input,
  });
}

export function findResource(resources: Resource[], kind: string, name: string): Resource {
  return resources.find((resource) => resource.kind === kind && resource.metadata.name === name);
}

/** Returns a Deployment's pod, its last container, and the variables that do not come from Secrets. */
export function getPod(resources: Resource[], name: string) {
  const { metadata, spec } = findResource(resources, 'Deployment', name);
  const pod = spec.template.spec;
  const container = pod.containers.at(-1);
  const env: Record<string, string> = {};
  for (const { configMapRef } of container.envFrom ?? [])
    Object.assign(env, findResource(resources, 'ConfigMap', configMapRef.name).data);
  for (const { name, value } of container.env) if (value) env[name] = value;
  return {
    namespace: metadata.namespace,
    labels: spec.template.metadata.labels,
    pod,
    container,
    env,
  };
}
