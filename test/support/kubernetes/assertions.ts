import type { Api } from '../api.js';
import { waitUntil } from '../wait.js';

export async function getKubernetesSource(admin: Api) {
  const { sources } = (await admin.get('/sources')).body;
  return sources.find(({ type }: { type: string }) => type === 'kubernetes');
}

/** `path` is an agent's id, with an optional query. */
export async function listInstanceHosts(admin: Api, path: string): Promise<string[]> {
  const { instances = [] } = (await admin.get(`/agents/${path}`)).body;
  return instances.map(({ url }: { url: string }) => new URL(url).hostname).sort();
}

export function waitForInstances(admin: Api, path: string, pods: { address: string }[]) {
  const expectedHosts = pods.map(({ address }) => address).sort();
  return waitUntil(async () => expect(await listInstanceHosts(admin, path)).toEqual(expectedHosts));
}

export function waitForAgent(admin: Api, path: string, expected: object) {
  return waitUntil(async () =>
    expect((await admin.get(`/agents/${path}`)).body).toMatchObject(expected),
  );
}

/** Without `expectedText`, waits until the Service has no error. */
export function waitForServiceError(admin: Api, serviceKey: string, expectedText?: string) {
  return waitUntil(async () => {
    const { skipped } = (await getKubernetesSource(admin)).state;
    const entry = skipped.find(({ name }: { name: string }) => name === serviceKey);
    expect(entry?.reason).toEqual(expectedText && expect.stringContaining(expectedText));
  });
}

/** Without `expectedText`, waits until the source has no error. */
export function waitForSourceError(admin: Api, expectedText?: string) {
  return waitUntil(async () => {
    const { error, since } = (await getKubernetesSource(admin)).state;
    expect(since).toBeDefined();
    expect(error).toEqual(expectedText && expect.stringContaining(expectedText));
  }, 40_000);
}
