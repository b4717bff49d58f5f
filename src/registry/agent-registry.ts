import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { diffItems, getId } from '../common/diff.js';
import type { AgentState, CardRecord } from '../domain/agents/agent.js';
import { forEachYielding } from '../common/time-slice.js';
import { Settings } from '../platform/config/settings.js';
import type { Change, Collection, StateChange } from '../platform/change-log/change.js';
import { LogFollower } from '../platform/change-log/log-follower.js';
import type { UsageLedger } from '../platform/change-log/usage.js';
import type { Sql } from '../platform/database/sql.js';
import { applyEdits, computeAgentDiff } from './agent-edits.js';
import { createAgentLedger } from './agent-limits.js';
import type { AgentView } from './agent-view.js';
import { Generations, type Generation } from './generations.js';
import { AgentIndex } from './index/agent-index.js';
import { countCapabilityRows } from './index/queries.js';
import { RecentChanges } from './recent-changes.js';
import { loadAgents } from './snapshot.js';
import { updateAgentView, type InstanceChange, type ViewUpdate } from './view-update.js';

export interface AgentChangeEvent {
  before: AgentView | undefined;
  after: AgentView | undefined;
  /**
   * Exactly the members of `AgentView.instances` that were added, replaced or removed. The others
   * keep their identity.
   */
  instances: readonly InstanceChange[];
  change: Change;
}

interface RegistryEvents {
  change: [AgentChangeEvent];
  /** All state was replaced by a snapshot: at startup, or after a gap in the change log. */
  load: [];
  /** The cards of a snapshot whose stored profile is outdated. */
  reparse: [{ card: CardRecord }[]];
}

/** Everything that is derived from the agents' states. */
interface Contents {
  index: AgentIndex;
  ledger: UsageLedger<AgentState>;
  agentIdByLease: Map<string, string>;
}

/**
 * The in-memory state of all agents. It serves all reads and is updated only from the change log.
 */
@Injectable()
export class AgentRegistry extends EventEmitter<RegistryEvents> implements Collection<AgentState> {
  readonly kind = 'agent';
  readonly computeDiff = computeAgentDiff;
  readonly applyEdits = applyEdits;

  readonly recentChanges = new RecentChanges();

  private contents: Contents;
  private readonly generations = new Generations();

  constructor(
    follower: LogFollower,
    private readonly settings: Settings,
  ) {
    super();
    this.contents = createContents(settings);
    follower.addCollection(this);
  }

  /** A reload replaces it, so it must not be kept across an `await`. */
  get index(): AgentIndex {
    return this.contents.index;
  }

  get ledger(): UsageLedger<AgentState> {
    return this.contents.ledger;
  }

  get(id: string): AgentView | undefined {
    return this.index.getView(id);
  }

  findByLease(leaseId: string): AgentView | undefined {
    return this.get(this.contents.agentIdByLease.get(leaseId) ?? '');
  }

  /** A live iterator. After a reload it yields current views, but omits the agents that are new. */
  *listViews(): Generator<AgentView, undefined> {
    const { index } = this;
    for (const view of index.listViews()) {
      const current = index === this.index ? view : this.get(view.agent.id);
      if (current) yield current;
    }
  }

  /** Ends when an agent with `capabilityKey` changes, or any agent if there is none with it. */
  getGeneration(capabilityKey?: string): Generation {
    const hasAgent =
      capabilityKey !== undefined && countCapabilityRows(this.index, capabilityKey) > 0;
    return this.generations.get(hasAgent ? capabilityKey : undefined);
  }

  getState(id: string): AgentState | undefined {
    return this.get(id)?.state;
  }

  listStates(): IteratorObject<AgentState> {
    return this.listViews().map(({ state }) => state);
  }

  apply(change: Change, planned?: StateChange<AgentState>): void {
    const before = this.get(change.subject);
    const state =
      planned && planned.before === before?.state
        ? planned.after
        : applyEdits(before?.state, change.edits);
    const { after, instances } = replaceState(this.contents, change.subject, state);
    this.generations.recordChange(before, after);
    this.recentChanges.add({ before, after });
    this.emit('change', { before, after, instances, change });
  }

  /** Builds new contents beside the current ones, which serve requests until they are replaced. */
  async load(sql: Sql): Promise<() => void> {
    const { states, reparsed } = await loadAgents(sql);
    const contents = createContents(this.settings);
    await forEachYielding(states, (state) => replaceState(contents, state.agent.id, state));
    return () => {
      this.contents = contents;
      this.generations.endAll();
      this.recentChanges.addGap();
      this.emit('load');
      this.emit('reparse', reparsed);
    };
  }
}

function createContents(settings: Settings): Contents {
  return {
    index: new AgentIndex(),
    ledger: createAgentLedger(settings),
    agentIdByLease: new Map(),
  };
}

function replaceState(
  { index, ledger, agentIdByLease }: Contents,
  agentKey: string,
  state: AgentState | undefined,
): ViewUpdate {
  const before = index.getView(agentKey);
  const update = updateAgentView(before, state);
  index.replaceView(agentKey, update.after, update.instances);
  ledger.replace(before?.state, state);
  for (const lease of diffItems(before?.state.leases, state?.leases, getId)) {
    if (lease.after) agentIdByLease.set(lease.after.id, lease.after.agentId);
    else if (lease.before) agentIdByLease.delete(lease.before.id);
  }
  return update;
}
