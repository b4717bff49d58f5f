import type { Cluster } from '../../support/cluster.js';
import type { Watcher } from '../../support/watcher.js';
import type { Workload } from './workload.js';

export const ALL_STATUSES_QUERY = 'status=healthy,unknown,unhealthy,draining,offline';

const serializeSortedById = (entries: Iterable<{ id: string }>) =>
  JSON.stringify([...entries].sort((a, b) => (a.id < b.id ? -1 : 1)));

/** Returns every invariant violation. Call it after the writes have stopped. */
export async function findViolations(
  cluster: Cluster,
  workload: Workload,
  watchers: Watcher[],
): Promise<string[]> {
  const violations = [...workload.violations];
  const agentLists = await Promise.all(
    cluster.replicas.map(
      async ({ admin }) => (await admin.get(`/agents?${ALL_STATUSES_QUERY}`)).body.agents,
    ),
  );
  if (new Set(agentLists.map(serializeSortedById)).size > 1)
    violations.push('diverged: the replicas list different agents');

  for (const agents of agentLists) {
    const listedUrls = new Set(agents.flatMap(({ instances }) => instances.map(({ url }) => url)));
    for (const [url, expectedState] of workload.model) {
      if (expectedState === 'present' && !listedUrls.has(url)) violations.push(`lost: ${url}`);
      if (expectedState === 'absent' && listedUrls.has(url)) violations.push(`returned: ${url}`);
    }
  }

  const log = await cluster.sql<{ seq: number }>(
    `SELECT seq::int FROM changes WHERE kind = 'agent' ORDER BY seq`,
  );
  for (const watcher of watchers) {
    if (serializeSortedById(watcher.view.values()) !== serializeSortedById(agentLists[0]))
      violations.push("missed: a watcher's view differs");
    violations.push(
      ...findEventGaps(
        watcher,
        log.map(({ seq }) => seq),
      ),
    );
  }
  return violations;
}

/**
 * Every change in this workload alters an agent view, so the events after a snapshot must match
 * `log` exactly.
 */
function findEventGaps({ events }: Watcher, log: number[]): string[] {
  let position = 0;
  return events.flatMap(({ event, id }) => {
    if (!id || event === 'heartbeat') return [];
    const expected = log.find((seq) => seq > position);
    position = Number.parseInt(id);
    return event === 'snapshot' || position === expected
      ? []
      : [`missed: a watcher got ${position} instead of ${expected}`];
  });
}
