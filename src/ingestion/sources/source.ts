import type { Rollout, Visibility } from '../../domain/agents/agent.js';
import type { Card } from '../../domain/cards/card.js';
import type { LoadedCard } from '../pipeline.js';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';

export const MAX_AGENTS_PER_SOURCE = 10_000;
export const KUBERNETES_SOURCE_ID = 'kubernetes';

/**
 * An external manifest or registry whose agents are imported periodically. A source of the type
 * `kubernetes` only reports the settings and the outcome of discovery.
 */
export interface Source {
  id: string;
  type: 'ard' | 'rollcall' | 'kubernetes';
  url: string;
  owner: string;
  /** The namespace that its agents are imported into. The default is `default`. */
  namespace?: string;
  /** The namespace to read at another Rollcall. The default is that of the client. */
  remoteNamespace?: string;
  /** Seconds. */
  interval: number;
  visibility: Visibility;
  probe?: 'card' | 'none' | 'assume';
  clientId?: string;
  /** The label selector of a Kubernetes source. */
  selector?: string;
  secrets?: { clientSecret: string };
  state: SourceState;
}

/** The outcome of the last sync. */
export interface SourceState {
  /** The time of the first sync with this outcome. Absent before the first sync. */
  since?: string;
  error?: string;
  skipped: { name: string; reason: string }[];
  /** The total, if `skipped` is truncated. */
  skippedCount?: number;
  /** The id of the replica that watches a Kubernetes source. */
  replica?: string;
}

export interface SkippedEntry {
  name: string;
  reason: string;
  /** True if it is no error, like an entry of another type. Errors are reported first. */
  isExpected?: boolean;
}

/** One agent that a source lists. */
export interface RemoteAgent {
  /** The proposed local id. `Importer` replaces it with the agent's key. */
  id: string;
  /** Its identifier at the source. */
  name: string;
  /** The widest visibility that the source allows. */
  visibility: Visibility;
  rollout?: Rollout;
  /** `loadStoredCard` returns a locally stored card, which avoids a download. */
  fetchInstances(
    loadStoredCard: (digest: string) => Promise<Card | undefined>,
    importedVersion: string | undefined,
  ): Promise<RemoteInstance[]>;
}

export interface RemoteInstance extends LoadedCard {
  options?: { endpoint: string; priority: number; weight: number; capabilities: string[] };
}

export interface Catalog {
  agents: RemoteAgent[];
  /** False if the source may have agents that are not in `agents`. */
  isComplete: boolean;
  /** The entries and documents that yielded no agent. */
  skipped: SkippedEntry[];
}

export function getSourceNamespace({ namespace }: Source): string {
  return namespace ?? DEFAULT_NAMESPACE;
}

export function assertAgentCountWithinLimit(count: number): void {
  if (count > MAX_AGENTS_PER_SOURCE)
    throw new Error(`The source lists more than ${MAX_AGENTS_PER_SOURCE} agents.`);
}
