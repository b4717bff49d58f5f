import { assertSuccess, type Api } from './api.js';
import { buildCard } from './cards.js';
import type { MockRequest } from './fixtures.js';
import { waitUntil } from './wait.js';

/** Registers a healthy agent, and returns a function that releases its lease. */
export async function startProvider(
  api: Api,
  id: string,
  skills: (string | object)[],
  query = '',
): Promise<() => Promise<unknown>> {
  const card = buildCard(id, { url: `http://127.0.0.1:9/${id}`, skills });
  const { lease } = assertSuccess(
    await api.post(`/agents${query}`, { id, card, probe: 'assume', ttl: 3600 }),
  );
  return async () => assertSuccess(await api.delete(`/leases/${lease.id}${query}`));
}

/** Returns `<action> <namespace>/<agent> <capabilities>` for each alert that a receiver got. */
export function summariseAlerts(requests: MockRequest[]): string[] {
  return requests.map(({ body }) => {
    const { action, namespace, subject, changes } = JSON.parse(body).data;
    return `${action} ${namespace}/${subject} ${changes[0].after.capabilities.join()}`;
  });
}

/** Waits until `query` finds that the alerts have stored `agentKey` as a provider. */
export function waitUntilTracked(
  query: (sql: string) => Promise<object[]>,
  agentKey: string,
): Promise<void> {
  return waitUntil(async () => {
    const rows = await query(`SELECT FROM capability_states WHERE "agentId" = '${agentKey}'`);
    expect(rows).not.toEqual([]);
  });
}
