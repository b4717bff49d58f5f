import { crc32 } from 'node:zlib';
import { compareText } from '../../common/text.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import type { AgentView } from '../../registry/agent-view.js';
import type { Match } from '../../registry/match.js';

const AGENTS_PER_BUCKET = 1000;
const CHUNK_LENGTH = 64 * 1024;

/**
 * Yields the fragments of a JSON document, each of which takes little time to compute.
 * `listMatches` returns the same agents on every call.
 */
export type FeedRenderer = (listMatches: () => Iterable<Match>) => Iterable<string>;

/**
 * Returns `views` in an order that depends only on their keys, so that all replicas compute the
 * same ETag. It sorts hash buckets, because one sort of a large fleet would block the event loop.
 */
export async function orderViews(views: readonly AgentView[]): Promise<AgentView[]> {
  const length = Math.ceil(views.length / AGENTS_PER_BUCKET);
  const buckets = Array.from({ length }, (): AgentView[] => []);
  await forEachYielding(views, (view) => buckets[crc32(view.agent.id) % length]?.push(view));
  const ordered: AgentView[] = [];
  await forEachYielding(buckets, (bucket) => {
    for (const view of bucket.sort((a, b) => compareText(a.agent.id, b.agent.id)))
      ordered.push(view);
  });
  return ordered;
}

/** Concatenates `fragments` into chunks of about `CHUNK_LENGTH`, and yields to the event loop. */
export async function* joinIntoChunks(fragments: Iterable<string>): AsyncGenerator<string> {
  const timeSlice = new TimeSlice();
  let chunk = '';
  for (const fragment of fragments) {
    chunk += fragment;
    if (chunk.length >= CHUNK_LENGTH) {
      yield chunk;
      chunk = '';
    }
    if (timeSlice.isExpired) await timeSlice.yieldToEventLoop();
  }
  if (chunk) yield chunk;
}
