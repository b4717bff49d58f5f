import type { Entry } from '../api/types.js';

export type Level = 'none' | 'one' | 'several';

export interface Coverage {
  name: string;
  level: Level;
  healthy: Entry[];
  /** The providers that are not healthy. */
  others: Entry[];
}

const LEVELS: Level[] = ['none', 'one', 'several'];

/** Groups `agents` by capability, in ascending order of coverage. */
export function computeCoverage(agents: Iterable<Entry>): Coverage[] {
  const byName = new Map<string, Coverage>();
  for (const agent of agents) {
    for (const name of agent.capabilities) {
      const coverage = byName.get(name) ?? { name, level: 'none', healthy: [], others: [] };
      coverage[agent.status === 'healthy' ? 'healthy' : 'others'].push(agent);
      coverage.level = LEVELS[coverage.healthy.length] ?? 'several';
      byName.set(name, coverage);
    }
  }
  return [...byName.values()].sort(
    (a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level) || (a.name < b.name ? -1 : 1),
  );
}
