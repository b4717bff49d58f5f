import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import { z } from 'zod';
import { MIB } from '../../common/units.js';
import type { SearchSettings } from './search-settings.js';
import { createIntegerSchema } from './setting-types.js';

/** The young generation, which `heap_size_limit` includes and long-lived objects cannot use. */
const YOUNG_GENERATION_BYTES = 96 * MIB;
/** The heap of a server with no agents, and the working memory of one large card. */
const RESERVED_HEAP_BYTES = 96 * MIB;
/** The resident memory of a server with no agents and a busy worker thread, and of its optional parts. */
const RESERVED_RESIDENT_BYTES = {
  server: 384 * MIB,
  embeddedDatabase: 256 * MIB,
  model: 256 * MIB,
};
/** The agents' fraction of the memory that is not reserved. Caches, queues and garbage use the rest. */
const AGENT_FRACTION = { heap: 0.8, resident: 0.62 };
/** The resident memory of an idle TLS connection, most of which is outside the heap. */
const CONNECTION_BYTES = 88 * 1024;
const MIN_DEFAULT_BYTES = 32 * MIB;

export const memoryEnvironment = z.object({
  ROLLCALL_MAX_MEMORY_MB: createIntegerSchema(1, 10_000_000).optional(),
});

export interface ProcessLimits {
  heapBytes: number;
  /** The container's memory limit, or the machine's memory if there is none. */
  containerBytes: number;
}

export interface MemorySettings {
  /** The limit on the sum of `estimateAgentBytes` over all agents. */
  maxAgentBytes: number;
  /** The sizes of the caches and the queues, in bytes. */
  responseCacheBytes: number;
  entryCacheBytes: number;
  cardTextCacheBytes: number;
  dnsCacheBytes: number;
  zoneHistoryBytes: number;
  writeQueueBytes: number;
  offloadQueueBytes: number;
  uploadBytes: number;
  watchBacklogBytes: number;
  /** The maximum number of origins with an idle outbound connection. */
  keepAliveOriginCount: number;
}

function readProcessLimits(): ProcessLimits {
  return {
    heapBytes: getHeapStatistics().heap_size_limit,
    containerBytes: Math.min(process.constrainedMemory() || Infinity, totalmem()),
  };
}

export function toMemorySettings(
  env: z.output<typeof memoryEnvironment> & { DATABASE_URL?: string },
  { embeddings }: Pick<SearchSettings, 'embeddings'>,
  { heapBytes, containerBytes }: ProcessLimits = readProcessLimits(),
): MemorySettings {
  const { server, embeddedDatabase, model } = RESERVED_RESIDENT_BYTES;
  const reservedBytes =
    server +
    (env.DATABASE_URL ? 0 : embeddedDatabase) +
    (embeddings && embeddings.kind !== 'endpoint' ? model : 0);
  const availableBytes = Math.min(
    AGENT_FRACTION.heap * (heapBytes - YOUNG_GENERATION_BYTES - RESERVED_HEAP_BYTES),
    AGENT_FRACTION.resident * (containerBytes - reservedBytes),
  );
  const defaultBytes = Math.max(MIN_DEFAULT_BYTES, Math.floor(availableBytes / MIB) * MIB);
  const maxAgentBytes = env.ROLLCALL_MAX_MEMORY_MB
    ? env.ROLLCALL_MAX_MEMORY_MB * MIB
    : defaultBytes;

  // A setting above the default leaves less memory for the caches, so it does not enlarge them.
  const computeBudgetBytes = (divisor: number, minMib: number, maxMib: number): number => {
    const bytes = Math.floor(Math.min(maxAgentBytes, defaultBytes) / divisor);
    return Math.min(Math.max(bytes, minMib * MIB), maxMib * MIB);
  };
  return {
    maxAgentBytes,
    responseCacheBytes: computeBudgetBytes(12, 4, 256),
    entryCacheBytes: computeBudgetBytes(16, 4, 256),
    cardTextCacheBytes: computeBudgetBytes(64, 4, 32),
    dnsCacheBytes: computeBudgetBytes(32, 2, 64),
    zoneHistoryBytes: computeBudgetBytes(16, 8, 128),
    writeQueueBytes: computeBudgetBytes(8, 16, 256),
    offloadQueueBytes: computeBudgetBytes(16, 16, 256),
    uploadBytes: computeBudgetBytes(8, 32, 256),
    watchBacklogBytes: computeBudgetBytes(16, 8, 256),
    keepAliveOriginCount: Math.floor(computeBudgetBytes(6, 8, 2048) / CONNECTION_BYTES),
  };
}
