// Renders k8s/base and k8s/components from k8s/chart. With --check, it lists the files that differ
// and changes nothing. A component is the difference that its values make to the base.
import { execFileSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { format, resolveConfig } from 'prettier';
import { parseAllDocuments, stringify, type Document } from 'yaml';

const HEADER = '# Rendered from k8s/chart by `npm run render:k8s`.\n';
const SETTINGS_NAME = 'rollcall-settings';
/** Helm leaves the Namespace to its user, so this file has no template. */
const NAMESPACE_FILE = 'namespace.yaml';

const BASE_VALUES = [
  'image.repository=rollcall',
  'replicas=3',
  'database.type=external',
  'database.external.existingSecret=rollcall-database',
  'admin.existingSecret=rollcall-admin',
  'discovery.enabled=false',
  'identity.writerNamespaces={rollcall-example}',
];

/** The component also patches the resources that `precedingValues` adds, if an overlay has them. */
const COMPONENTS: Record<string, { values: string[]; precedingValues?: string[] }> = {
  'cloudnative-pg': {
    values: ['database.type=cloudnative-pg', 'database.external.existingSecret='],
  },
  coredns: { values: ['coredns.enabled=true'] },
  discovery: { values: ['discovery.enabled=true'] },
  'mutual-tls': {
    values: ['mutualTls.enabled=true'],
    precedingValues: ['prometheus.enabled=true'],
  },
  prometheus: { values: ['prometheus.enabled=true'] },
};

type JsonObject = Record<string, unknown>;
type Files = Map<string, string>;

interface Resource extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: JsonObject };
  data?: Record<string, string>;
}

interface Manifest {
  /** The name of its template. */
  fileName: string;
  text: string;
  resource: Resource;
}

function renderChart(values: string[]): Map<string, Manifest> {
  const flags = [...BASE_VALUES, ...values].map((value) => `--set=${value}`);
  const args = ['template', 'rollcall', 'k8s/chart', '--namespace=rollcall', ...flags];
  const output = execFileSync('helm', args, { encoding: 'utf8' });
  const manifests = new Map<string, Manifest>();
  for (const [, path = '', text = ''] of output.matchAll(
    /^# Source: (.*)\n((?:(?!---$).*\n)*)/gm,
  )) {
    const [document] = parseAllDocuments(text) as Document[];
    if (!document) continue;
    if (document.get('kind') === 'Deployment') {
      // Kustomize restarts the pods with a hash in the name of the settings instead.
      document.deleteIn(['spec', 'template', 'metadata', 'annotations']);
      // An overlay chooses the tag.
      document.setIn(['spec', 'template', 'spec', 'containers', 0, 'image'], 'rollcall');
    }
    const resource = document.toJS() as Resource;
    manifests.set(`${resource.kind}/${resource.metadata.name}`, {
      fileName: basename(path),
      text: document.toString({ lineWidth: 0 }),
      resource,
    });
  }
  return manifests;
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isNamedList(value: unknown): value is JsonObject[] {
  return Array.isArray(value) && value.every((item) => isObject(item) && 'name' in item);
}

/** Returns a strategic merge patch. It cannot remove an item from a list of named objects. */
function createPatch(before: unknown, after: unknown): unknown {
  if (isNamedList(before) && isNamedList(after)) {
    return after.flatMap((item) => {
      const previous = before.find(({ name }) => name === item.name);
      if (isDeepStrictEqual(previous, item)) return [];
      return { name: item.name, ...(createPatch(previous, item) as JsonObject) };
    });
  }
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const changedKeys = Object.keys({ ...before, ...after }).filter(
    (key) => !isDeepStrictEqual(before[key], after[key]),
  );
  return Object.fromEntries(changedKeys.map((key) => [key, createPatch(before[key], after[key])]));
}

/** A ConfigMap becomes a generator and plain files, so that an overlay can merge into it. */
function addConfigMap(
  files: Files,
  { metadata, data = {} }: Resource,
  before?: Resource,
): JsonObject {
  const { name, namespace, labels } = metadata;
  if (name !== SETTINGS_NAME) {
    for (const [fileName, text] of Object.entries(data)) files.set(fileName, text);
    const options = { disableNameSuffixHash: true, labels };
    return { name, namespace, files: Object.keys(data), options };
  }
  const lines = Object.entries(data)
    .filter(([key, value]) => value !== before?.data?.[key])
    .map(([key, value]) => `${key}=${value}\n`);
  files.set('settings.env', HEADER + lines.join(''));
  const behavior = before && 'merge';
  return { name, namespace, behavior, envs: ['settings.env'], options: { labels } };
}

/** Returns the files that turn `before` into `after`. */
function createDirectory(
  kustomization: JsonObject & { resources?: string[] },
  before: Map<string, Manifest>,
  after: Map<string, Manifest>,
): Files {
  const files: Files = new Map();
  const resources = new Set(kustomization.resources);
  const configMapGenerator: JsonObject[] = [];
  const patches: JsonObject[] = [];
  for (const [key, { fileName, text, resource }] of after) {
    const previous = before.get(key)?.resource;
    if (isDeepStrictEqual(previous, resource)) continue;
    const { apiVersion, kind, metadata } = resource;
    if (kind === 'ConfigMap') {
      configMapGenerator.push(addConfigMap(files, resource, previous));
    } else if (previous) {
      const { name } = metadata;
      const changes = createPatch(previous, resource) as JsonObject;
      files.set(fileName, HEADER + stringify({ apiVersion, kind, metadata: { name }, ...changes }));
      patches.push({ path: fileName, target: { kind, name } });
    } else {
      files.set(fileName, (files.get(fileName)?.concat('---\n') ?? HEADER) + text);
      resources.add(fileName);
    }
  }
  const lists = Object.entries({ resources: [...resources], configMapGenerator, patches });
  const members = Object.fromEntries(lists.filter(([, list]) => list.length > 0));
  return files.set('kustomization.yaml', HEADER + stringify({ ...kustomization, ...members }));
}

async function renderFiles(): Promise<Files> {
  const base = {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    namespace: 'rollcall',
    resources: [NAMESPACE_FILE],
  };
  const component = { apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component' };
  const baseManifests = renderChart([]);
  const directories = new Map([['k8s/base', createDirectory(base, new Map(), baseManifests)]]);
  for (const [name, { values, precedingValues }] of Object.entries(COMPONENTS)) {
    const before = precedingValues ? renderChart(precedingValues) : baseManifests;
    const after = renderChart([...(precedingValues ?? []), ...values]);
    directories.set(`k8s/components/${name}`, createDirectory(component, before, after));
  }

  const files: Files = new Map();
  for (const [directory, contents] of directories) {
    for (const [fileName, text] of contents) {
      const filepath = `${directory}/${fileName}`;
      const options = { ...(await resolveConfig(filepath)), filepath };
      files.set(filepath, fileName.endsWith('.yaml') ? await format(text, options) : text);
    }
  }
  return files;
}

const files = await renderFiles();
const storedPaths = globSync(['k8s/base/*', 'k8s/components/*/*']).filter(
  (path) => basename(path) !== NAMESPACE_FILE,
);
const changedPaths = [...new Set([...storedPaths, ...files.keys()])].filter(
  (path) => !existsSync(path) || readFileSync(path, 'utf8') !== files.get(path),
);

if (!process.argv.includes('--check')) {
  for (const path of changedPaths) {
    const text = files.get(path);
    mkdirSync(dirname(path), { recursive: true });
    if (text === undefined) rmSync(path);
    else writeFileSync(path, text);
  }
} else if (changedPaths.length > 0) {
  console.error(
    `Run \`npm run render:k8s\`. These files differ from k8s/chart: ${changedPaths.toSorted().join(', ')}`,
  );
  process.exitCode = 1;
}
