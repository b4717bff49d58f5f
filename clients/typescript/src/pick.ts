/** The agent members that `pick` and `rank` read. Both `Agent` and `DnsAgent` have them. */
export interface Candidate {
  score?: number;
  instances: {
    status: string;
    reason?: string;
    priority: number;
    weight: number;
    baseWeight?: number;
  }[];
}

/** An instance, with the agent that it belongs to. */
export type Target<Agent extends Candidate> = Agent['instances'][number] & { agent: Agent };

/** Selects a healthy instance by highest `score`, lowest `priority`, then at random by `weight`. */
export function pick<Agent extends Candidate>(
  agents: readonly Agent[],
  random = Math.random,
): Target<Agent> | undefined {
  const [target] = iterateTargets(agents, random);
  return target;
}

/** Sorts the healthy instances by `score`, proven before assumed health, then in RFC 2782 order. */
export function rank<Agent extends Candidate>(
  agents: readonly Agent[],
  random = Math.random,
): Target<Agent>[] {
  return [...iterateTargets(agents, random)];
}

/** Yields the result of `rank`. It sorts only after the first, which is all that most callers need. */
export function* iterateTargets<Agent extends Candidate>(
  agents: readonly Agent[],
  random = Math.random,
): Generator<Target<Agent>, void> {
  const entries: RankEntry<Agent>[] = [];
  for (const agent of agents) {
    let scales: Map<number, number> | undefined;
    for (const instance of agent.instances) {
      if (instance.status !== 'healthy') continue;
      if (instance.baseWeight !== undefined) scales ??= getWeightScales(agent.instances);
      const weight = instance.weight * (scales?.get(instance.priority) ?? 1);
      // Weighted shuffle: the key is exponentially distributed, with the weight as its rate.
      entries.push({ agent, instance, randomKey: -Math.log(1 - random()) / (weight || 1) });
    }
  }
  if (entries.length === 0) return;
  const first = entries.reduce((best, entry) => (compareEntries(entry, best) < 0 ? entry : best));
  yield { ...first.instance, agent: first.agent };
  for (const entry of entries.sort(compareEntries))
    if (entry !== first) yield { ...entry.instance, agent: entry.agent };
}

interface RankEntry<Agent extends Candidate> {
  agent: Agent;
  instance: Agent['instances'][number];
  randomKey: number;
}

function compareEntries(a: RankEntry<Candidate>, b: RankEntry<Candidate>): number {
  return (
    (b.agent.score ?? 0) - (a.agent.score ?? 0) ||
    Number(isHealthAssumed(a.instance)) - Number(isHealthAssumed(b.instance)) ||
    a.instance.priority - b.instance.priority ||
    Number(a.instance.weight === 0) - Number(b.instance.weight === 0) ||
    a.randomKey - b.randomKey
  );
}

/** True if no probe has confirmed that a healthy instance is this agent. */
export function isHealthAssumed({ reason }: { reason?: string }): boolean {
  return reason === 'assumed' || reason === 'auth_required';
}

/**
 * A traffic split scales an agent's weights up to integers. Returns the factor, by priority, that
 * restores their total, so that the agent keeps its share against other agents.
 */
function getWeightScales(instances: Candidate['instances']): Map<number, number> {
  const totals = new Map<number, { base: number; scaled: number }>();
  for (const { status, priority, weight, baseWeight } of instances) {
    if (status !== 'healthy' || baseWeight === undefined) continue;
    const { base, scaled } = totals.get(priority) ?? { base: 0, scaled: 0 };
    totals.set(priority, { base: base + baseWeight, scaled: scaled + weight });
  }
  return new Map(
    [...totals].map(([priority, { base, scaled }]) => [priority, base / (scaled || 1)]),
  );
}
