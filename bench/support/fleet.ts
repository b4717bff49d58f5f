import assert from 'node:assert/strict';
import { Pool, request } from 'undici';
import { buildCard, buildSkill } from '../../test/support/cards.js';
import type { Api } from '../../test/support/api.js';

/** Each capability has this many agents, whatever the size of the fleet. */
export const AGENTS_PER_CAPABILITY = 10;
export const TEAM_COUNT = 500;
const REGISTRATION_CONCURRENCY = 32;
const CHANGES_PER_SECOND = 100;

export function getCapabilityName(index: number): string {
  return `capability-${index}`;
}

/** Each path matches `AGENTS_PER_CAPABILITY` agents. */
export function buildLookupPaths(count: number): string[] {
  return Array.from(
    { length: count },
    (_, n) => `/agents?capability=${getCapabilityName(n)}&status=healthy`,
  );
}

/** Throws unless `ids` are exactly the providers of the capability with index `capability`. */
export function assertProviders(ids: string[], capability: number, fleetSize: number): void {
  const step = fleetSize / AGENTS_PER_CAPABILITY;
  const expected = Array.from(
    { length: AGENTS_PER_CAPABILITY },
    (_, n) => `agent-${capability + n * step}`,
  );
  assert.deepEqual(ids.toSorted(), expected.toSorted());
}

/** Builds a registration with a typical card size of about 3 KB. Its host is never contacted. */
export function buildFleetRegistration(
  index: number,
  fleetSize: number,
  skillCount = 4,
): Record<string, unknown> {
  const buildDescribedSkill = (id: string, tags: string[]): object =>
    buildSkill(id, {
      description: `Carries out ${id} on request, and reports on each step as it goes. `.repeat(5),
      tags,
      examples: [1, 2, 3].map(
        (n) => `Please carry out ${id} on batch ${n} and summarise the result.`,
      ),
    });
  const skills = [
    buildDescribedSkill(getCapabilityName(index % (fleetSize / AGENTS_PER_CAPABILITY)), [
      'everyone',
    ]),
    ...Array.from({ length: skillCount - 1 }, (_, n) => n + 1).map((n) =>
      buildDescribedSkill(`routine-${(index * n) % 5003}`, [`topic-${(index + n) % 211}`]),
    ),
  ];
  return {
    card: buildCard(`Agent ${index}`, { url: `https://agent-${index}.example.com/`, skills }),
    probe: 'none',
    ttl: 86_400,
  };
}

/** Three skills, one of 800 versions, and labels. One agent in ten is restricted to a team. */
export function buildLabelledRegistration(
  index: number,
  fleetSize: number,
): Record<string, unknown> {
  const { card, ...options } = buildFleetRegistration(index, fleetSize, 3);
  const version = `${index % 4}.${(index >> 2) % 20}.${Math.floor(index / 80) % 10}`;
  const isRestricted = index >= 0.9 * fleetSize;
  return {
    card: { ...(card as object), version },
    ...options,
    labels: { region: `region-${index % 7}`, cell: `cell-${index % 101}` },
    ...(isRestricted && { visibility: 'restricted', scopes: [`team:${index % TEAM_COUNT}`] }),
  };
}

/** Registers `count` agents concurrently. Returns the lease ids and the registrations per second. */
export async function registerFleet(
  api: Api,
  count: number,
  buildBody: (index: number) => object = (index) => buildFleetRegistration(index, count),
): Promise<{ leases: string[]; perSecond: number }> {
  const bodies = Array.from({ length: count }, (_, index) => buildBody(index));
  const { responseBodies, perSecond } = await sendRequests(api, 'POST', '/agents', bodies);
  const leases = responseBodies.map(
    (text) => (JSON.parse(text) as { lease: { id: string } | null }).lease?.id ?? '',
  );
  return { leases, perSecond };
}

/** Sends `bodies` with `REGISTRATION_CONCURRENCY` workers. Throws on a status of 300 or above. */
export async function sendRequests(
  { url, token }: Api,
  method: 'POST' | 'PUT',
  path: string,
  bodies: object[],
): Promise<{ responseBodies: string[]; perSecond: number }> {
  const pending = bodies.map((body) => JSON.stringify(body)).entries();
  const pool = new Pool(url, { connections: REGISTRATION_CONCURRENCY });
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    'content-type': 'application/json',
  };
  const responseBodies: string[] = [];

  const runWorker = async (): Promise<void> => {
    for (const [index, body] of pending) {
      const response = await pool.request({ method, path, headers, body });
      responseBodies[index] = await response.body.text();
      if (response.statusCode >= 300)
        throw new Error(`${method} ${path} failed: ${responseBodies[index]}`);
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: REGISTRATION_CONCURRENCY }, runWorker));
  const perSecond = bodies.length / ((performance.now() - start) / 1000);
  await pool.close();
  return { responseBodies, perSecond };
}

/** The index is built in the background, where it would compete with the measured load for CPU. */
export async function waitForSearchIndex(api: Api): Promise<void> {
  for (let attempts = 0; (await api.get('/agents?q=routine&limit=1')).status !== 200; attempts++)
    assert(attempts < 60);
}

/** Registers through undici, because `fetch` would take too much CPU from the load generator's core. */
export function createLightweightRegistrar({ url, token }: Api): (body: object) => Promise<void> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  return async (body) => {
    const response = await request(`${url}/agents`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.body.text();
    assert(response.statusCode < 300, text);
  };
}

/** Runs `measure` while calling `change` at `CHANGES_PER_SECOND`. */
export async function measureDuringChanges<T>(
  change: (count: number) => Promise<unknown>,
  measure: () => Promise<T>,
): Promise<T> {
  const changes: Promise<unknown>[] = [];
  // Rethrown at the end: an unhandled rejection would leave the servers running.
  const failures: unknown[] = [];
  const start = performance.now();
  const timer = setInterval(() => {
    while (changes.length < ((performance.now() - start) / 1000) * CHANGES_PER_SECOND)
      changes.push(change(changes.length).catch((error: unknown) => failures.push(error)));
  }, 5);
  try {
    return await measure();
  } finally {
    clearInterval(timer);
    await Promise.all(changes);
    assert.ifError(failures[0]);
  }
}
