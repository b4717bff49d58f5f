import type {
  AgentRecord,
  AgentState,
  CardRecord,
  InstanceRecord,
  LeaseRecord,
} from '../domain/agents/agent.js';
import { getDigestsInUse } from '../domain/agents/revisions.js';
import { PROFILE_VERSION, type CardProfile } from '../domain/cards/card.js';
import { buildStoredProfile } from '../domain/cards/read-card.js';
import { scanTable } from '../platform/change-log/scan.js';
import type { Sql } from '../platform/database/sql.js';
import { readAllCards, readProfiles, type CardKey } from './cards.repository.js';

interface LoadingState extends AgentState {
  instances: InstanceRecord[];
  leases: LeaseRecord[];
  cards: CardRecord[];
}

const CARDS_PER_READ = 1000;
const MAX_COPIED_LENGTH = 32;
const PROFILE_LISTS = [
  'skillIds',
  'skillNames',
  'tags',
  'features',
  'inputModes',
  'outputModes',
] as const;

/** Reads every agent, inside one transaction. Reparses the cards of another `PROFILE_VERSION`. */
export async function loadAgents(
  sql: Sql,
): Promise<{ states: Iterable<AgentState>; reparsed: { card: CardRecord }[] }> {
  const states = await readStates(sql);
  const reparsed: { card: CardRecord }[] = [];
  for (const keys of listCardsInUse(states.values())) {
    const internProfile = createProfileInterner();
    for (const { position, profile, profileVersion } of await readProfiles(sql, keys)) {
      const { agentId, digest } = keys[position - 1] as CardKey;
      const card = { agentId, digest, profile };
      const state = states.get(agentId) as LoadingState;
      state.cards = append(state.cards, card);
      if (profileVersion === PROFILE_VERSION) internProfile(profile);
      else reparsed.push({ card });
    }
  }
  for await (const [{ card }, { text }] of readAllCards(sql, reparsed))
    card.profile = buildStoredProfile(text);
  return { states: states.values(), reparsed };
}

/** Reads all records except cards. A reference to another record reuses that record's string. */
async function readStates(sql: Sql): Promise<Map<string, LoadingState>> {
  const states = new Map<string, LoadingState>();
  for await (const agents of scanTable<AgentRecord>(sql, 'agents')) {
    for (const agent of agents)
      states.set(agent.id, { agent, instances: [], leases: [], cards: [] });
  }
  for await (const instances of scanTable<InstanceRecord>(sql, 'instances')) {
    for (const instance of instances) {
      const state = states.get(instance.agentId);
      if (!state) continue;
      instance.agentId = state.agent.id;
      if (instance.since === state.agent.createdAt) instance.since = state.agent.createdAt;
      state.instances = append(state.instances, instance);
    }
  }
  for await (const leases of scanTable<LeaseRecord>(sql, 'leases')) {
    for (const lease of leases) {
      const state = states.get(lease.agentId);
      if (!state) continue;
      const [instanceId, digest] = [state.instances[0]?.id, state.agent.revisions.at(-1)];
      lease.agentId = state.agent.id;
      if (lease.instanceId === instanceId) lease.instanceId = instanceId;
      if (lease.cardDigest === digest) lease.cardDigest = digest;
      state.leases = append(state.leases, lease);
    }
  }
  return states;
}

/** `push` would reserve 16 more elements, and most agents have only a few records of each kind. */
function append<T>(items: T[], item: T): T[] {
  if (items.length < MAX_COPIED_LENGTH) return items.concat([item]);
  items.push(item);
  return items;
}

/** In batches. The table also has unused revisions, whose profiles could exceed the heap. */
function* listCardsInUse(states: Iterable<AgentState>): Generator<CardKey[]> {
  const keys: CardKey[] = [];
  for (const state of states) {
    for (const digest of getDigestsInUse(state))
      if (digest) keys.push({ agentId: state.agent.id, digest });
    if (keys.length >= CARDS_PER_READ) yield keys.splice(0);
  }
  yield keys;
}

/** Returns a function that replaces the values of a profile with equal ones that it has seen. */
function createProfileInterner(): (profile: CardProfile) => void {
  const strings = new Map<string, string>();
  const listByJson = new Map<string, string[]>();
  const internString = (text: string): string => strings.getOrInsert(text, text);
  return (profile) => {
    profile.version = internString(profile.version);
    profile.provider = internString(profile.provider);
    for (const name of PROFILE_LISTS) {
      const list = profile[name];
      profile[name] = listByJson.getOrInsertComputed(JSON.stringify(list), () =>
        list.map(internString),
      );
    }
  };
}
