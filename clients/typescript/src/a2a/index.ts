export { AgentPool, type AgentPoolOptions, type AgentSource, type Dialable } from './agent-pool.js';
