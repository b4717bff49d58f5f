import { Injectable } from '@nestjs/common';
import { createCommitId } from '../../platform/change-log/commit-id.js';
import { Database } from '../../platform/database/database.js';
import type { Statement } from '../../platform/database/sql.js';
import type { Alert, AlertAction } from './alert.js';

/** A capability that returns after this long is treated as new. */
const MAX_OUTAGE = `interval '30 days'`;

export interface StoredProvider {
  key: string;
  /** The key of a healthy provider, or of the last one. */
  agentId: string;
  owner: string;
}

export interface CapabilityState extends StoredProvider {
  /** True from `capability.unavailable` until `capability.available`. */
  isAlerted: boolean;
}

const SELECT_STATES: Statement = {
  text: `SELECT key, "agentId", owner, "alertedAt" IS NOT NULL AS "isAlerted" FROM capability_states WHERE key = ANY($1)`,
};

const SELECT_KEYS: Statement = {
  text: 'SELECT key FROM capability_states WHERE key > $1 ORDER BY key LIMIT $2',
};

const UPSERT_PROVIDERS: Statement = {
  text: `
    INSERT INTO capability_states AS stored (key, "agentId", owner) SELECT * FROM unnest($1::text[], $2::text[], $3::text[])
    ON CONFLICT (key) DO UPDATE SET "agentId" = excluded."agentId", owner = excluded.owner WHERE stored."alertedAt" IS NULL`,
};

/**
 * Updates the states and appends the alert to the log atomically. The alert names only the
 * capabilities whose state it changed, so two replicas cannot both report one.
 */
const COMMIT_ALERT: Statement = {
  text: `
    WITH changed AS (
      UPDATE capability_states SET "alertedAt" = CASE WHEN $2::text = 'capability.unavailable' THEN now() END
      FROM jsonb_array_elements_text($1::jsonb -> 'capabilities') WITH ORDINALITY AS requested (name, ordinal)
      WHERE key = ($1::jsonb ->> 'namespace') || '/' || name AND ("alertedAt" IS NULL) = ($2::text = 'capability.unavailable')
      RETURNING name, ordinal
    ), alert AS (
      SELECT jsonb_set($1::jsonb, '{capabilities}', jsonb_agg(name ORDER BY ordinal)) AS record FROM changed HAVING count(*) > 0
    ), head AS (
      UPDATE log_head SET seq = seq + 1 FROM alert RETURNING seq, record
    )
    INSERT INTO changes (seq, stamp, action, kind, subject, edits)
    SELECT seq, $3, $2::text, 'capability', record ->> 'agentId',
      json_build_array(json_build_object('table', 'resources', 'before', NULL, 'after', record))
    FROM head`,
};

/** Stores each capability that has had a healthy provider, so that an outage survives a restart. */
@Injectable()
export class CapabilityStatesRepository {
  constructor(private readonly database: Database) {}

  async readStates(keys: string[]): Promise<Map<string, CapabilityState>> {
    const states = await this.database.query<CapabilityState>(SELECT_STATES, [keys]);
    return new Map(states.map((state) => [state.key, state]));
  }

  async listKeysAfter(afterKey: string, limit: number): Promise<string[]> {
    const rows = await this.database.query<{ key: string }>(SELECT_KEYS, [afterKey, limit]);
    return rows.map(({ key }) => key);
  }

  async saveProviders(providers: StoredProvider[]): Promise<void> {
    if (providers.length === 0) return;
    const columns = (['key', 'agentId', 'owner'] as const).map((column) =>
      providers.map((provider) => provider[column]),
    );
    await this.database.query(UPSERT_PROVIDERS, columns);
  }

  async commitAlert(action: AlertAction, alert: Alert): Promise<void> {
    await this.database.query(COMMIT_ALERT, [JSON.stringify(alert), action, createCommitId()]);
  }

  async deleteExpiredOutages(): Promise<void> {
    await this.database.query({
      text: `DELETE FROM capability_states WHERE "alertedAt" < now() - ${MAX_OUTAGE}`,
    });
  }

  async deleteAll(): Promise<void> {
    await this.database.orm(({ capabilityState }) => capabilityState.deleteMany());
  }
}
