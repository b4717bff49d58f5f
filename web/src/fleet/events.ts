import { createParser } from 'eventsource-parser';
import type { InstanceEvent } from '../../../clients/typescript/src/instance-events.js';
import { callApi } from '../api/client.js';
import type { Entry } from '../api/types.js';

/** The heartbeat interval is 10 s. */
const IDLE_TIMEOUT_MS = 25_000;
const EVENTS_PATH = 'events?granularity=instance&status=healthy,unhealthy,unknown,draining,offline';

export type FleetEvent =
  | { event: 'snapshot'; data: { agents: Entry[]; more: boolean } }
  | { event: 'put'; data: Entry }
  | { event: 'remove'; data: { id: string } }
  | { event: 'instance_put' | 'instance_remove'; data: InstanceEvent<Entry> }
  | { event: 'reset'; data: unknown }
  | { event: 'heartbeat'; data: { staleSeconds: number } };

/**
 * Reads `GET /events` until it ends, fails or is idle for IDLE_TIMEOUT_MS. The browser's
 * EventSource cannot send a token, and the TypeScript client requires Node.
 */
export async function readEvents(
  lastEventId: string | undefined,
  signal: AbortSignal,
  onEvent: (event: FleetEvent, id?: string) => void,
): Promise<void> {
  const idleController = new AbortController();
  const startIdleTimer = (): number =>
    window.setTimeout(() => idleController.abort(), IDLE_TIMEOUT_MS);
  let timer = startIdleTimer();
  try {
    const { body } = await callApi(EVENTS_PATH, {
      headers: lastEventId ? { 'last-event-id': lastEventId } : {},
      signal: AbortSignal.any([signal, idleController.signal]),
      // Otherwise the browser's cache lock blocks a second tab until the first response ends.
      cache: 'no-store',
    });
    const parser = createParser({
      onEvent: ({ event, data, id }) =>
        onEvent({ event, data: JSON.parse(data) as unknown } as FleetEvent, id),
    });
    const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
    for (
      let read = await reader.read();
      !read.done && !signal.aborted;
      read = await reader.read()
    ) {
      clearTimeout(timer);
      timer = startIdleTimer();
      parser.feed(read.value);
    }
  } finally {
    clearTimeout(timer);
  }
}
