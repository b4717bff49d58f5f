import { Injectable } from '@nestjs/common';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import type { AgentState } from '../../domain/agents/agent.js';
import { getNamespace } from '../../domain/agents/namespace.js';
import { isSubjectToRetention } from '../../domain/agents/retention.js';
import { getElapsedSeconds, readClockHistory } from '../../platform/cluster/clock-history.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { Database } from '../../platform/database/database.js';
import type { Statement } from '../../platform/database/sql.js';
import { AgentRegistry } from '../agent-registry.js';
import { AgentWriter } from '../agent-writer.js';

const SWEEP_INTERVAL_MS = 1000;

const SELECT_LAST_CHANGE_TIMES: Statement = {
  text: `
    SELECT key, (SELECT at FROM changes WHERE subject = key AND kind = 'agent' ORDER BY seq DESC LIMIT 1) AS at
    FROM unnest($1::text[]) AS key`,
};

/** Deletes the agents that have been offline and unchanged for `offlineRetentionSeconds`. */
@Injectable()
export class OfflineRetention {
  constructor(
    private readonly namespaces: Namespaces,
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly database: Database,
    replicas: Replicas,
  ) {
    replicas.repeatOnOne('delete offline agents', SWEEP_INTERVAL_MS, () => this.deleteExpired());
  }

  private async deleteExpired(): Promise<void> {
    if (!this.namespaces.listAll().some((namespace) => namespace.offlineRetentionSeconds)) return;
    const history = await readClockHistory(this.database);
    const isExpired = (key: string, since: string): boolean =>
      getElapsedSeconds(history, since) >= this.getRetentionSeconds(key);

    const candidates = new Map<string, AgentState>();
    for (const state of this.registry.listStates()) {
      const { id, departure } = state.agent;
      if (departure && isSubjectToRetention(state) && isExpired(id, departure.at))
        candidates.set(id, state);
    }
    if (candidates.size === 0) return;

    // `departure.at` is from a replica's clock, whose steps `history` does not record.
    const lastChanges = await this.database.query<{ key: string; at: string | null }>(
      SELECT_LAST_CHANGE_TIMES,
      [[...candidates.keys()]],
    );
    await this.writer.deleteAgents(
      null,
      lastChanges.filter(({ key, at }) => !at || isExpired(key, at)).map(({ key }) => key),
      // States are immutable, so any change since the scan makes this false.
      (state) => state === candidates.get(state.agent.id),
    );
  }

  private getRetentionSeconds(agentKey: string): number {
    return this.namespaces.get(getNamespace(agentKey))?.offlineRetentionSeconds ?? Infinity;
  }
}
