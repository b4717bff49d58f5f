import type { Detail } from '../api/types.js';

export interface AgentProps {
  agent: Detail;
  /** Refetches the agent after a mutation. */
  reload: () => void;
}
