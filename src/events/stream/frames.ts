import { canView, type Viewer } from '../../domain/agents/access.js';
import { TimeSlice } from '../../common/time-slice.js';
import type { Position } from '../../platform/change-log/change.js';
import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import type { EntrySerialiser } from '../../registry/entry-serialiser.js';
import type { AgentView } from '../../registry/agent-view.js';
import { matchAgent, type Filter } from '../../registry/match.js';
import { formatEventId } from './event-id.js';
import { diffEntries, type InstanceEvent } from './instance-events.js';
import { isOutsideFilter, narrowTransition, type Transition } from './narrow-transition.js';
import { getAgentId, getNamespace } from '../../domain/agents/namespace.js';

const AGENTS_PER_SNAPSHOT_EVENT = 250;
/** Large entries end an event early. */
const CHARACTERS_PER_SNAPSHOT_EVENT = 256 * 1024;
/** A change to more instances than this, and to most of an agent's, is sent as one `put`. */
const MAX_EVENTS_OF_SMALL_AGENT = 16;

export const GRANULARITIES = ['agent', 'instance'] as const;

/** The permissions and filter that one or more watchers share. */
export interface WatchView {
  viewer: Viewer;
  filter: Filter;
  granularity: (typeof GRANULARITIES)[number];
  /** From `hashView`. Event ids contain it, so that a resume with another view is detected. */
  viewHash: string;
}

export type ResetReason = 'cursor_unknown' | 'cursor_too_old' | 'view_changed' | 'reloaded';

/** `json` has no line breaks, so card text cannot terminate the event or inject another. */
function formatFrame(event: string, json: string, id?: string): string {
  return `${id ? `id: ${id}\n` : ''}event: ${event}\ndata: ${json}\n\n`;
}

/** Returns the frames for a change, concatenated, or undefined if it does not affect the view. */
export function buildTransitionFrames(
  event: AgentChangeEvent,
  view: WatchView,
  serialiser: EntrySerialiser,
): string | undefined {
  const { before, after, instances, change } = event;
  const events =
    before && after && listInstanceEvents({ before, after, instances }, view, serialiser);
  if (!events) return buildEntryFrame(event, view, serialiser);
  // Only the last frame has an id, so a client that disconnects midway receives all of them again.
  const eventId = formatEventId(change, view.viewHash);
  const frames = events.map(({ name, data }, index) =>
    formatFrame(name, JSON.stringify(data), index === events.length - 1 ? eventId : undefined),
  );
  return frames.join('') || undefined;
}

/** Returns undefined if the change may require a `put` or a `remove`. */
function listInstanceEvents(
  transition: Transition,
  { viewer, filter, granularity }: WatchView,
  serialiser: EntrySerialiser,
): InstanceEvent[] | undefined {
  const isVisible = [transition.before, transition.after].every(({ agent }) =>
    canView(viewer, agent),
  );
  if (!isVisible) return undefined;
  if (isOutsideFilter(transition, filter)) return [];
  if (granularity !== 'instance') return undefined;

  const { before, after } = narrowTransition(transition, filter);
  const matchBefore = matchAgent(before, viewer, filter);
  const matchAfter = matchAgent(after, viewer, filter);
  if (!matchBefore || !matchAfter) return undefined;
  const events = diffEntries(serialiser.getEntry(matchBefore), serialiser.getEntry(matchAfter));
  const maxCount = Math.max(MAX_EVENTS_OF_SMALL_AGENT, transition.after.instances.length / 2);
  return events && events.length <= maxCount ? events : undefined;
}

function buildEntryFrame(
  { before, after, change }: AgentChangeEvent,
  { viewer, filter, viewHash }: WatchView,
  serialiser: EntrySerialiser,
): string | undefined {
  const matchBefore = before && matchAgent(before, viewer, filter);
  const matchAfter = after && matchAgent(after, viewer, filter);
  const eventId = formatEventId(change, viewHash);
  if (!matchAfter)
    return (
      matchBefore &&
      formatFrame(
        'remove',
        JSON.stringify({ id: getAgentId(change.subject), namespace: getNamespace(change.subject) }),
        eventId,
      )
    );
  const json = serialiser.getEntryJson(matchAfter);
  return matchBefore && serialiser.getEntryJson(matchBefore) === json
    ? undefined
    : formatFrame('put', json, eventId);
}

/** Only the last frame has an id, so a client that disconnects midway restarts the snapshot. */
export async function* generateSnapshotFrames(
  agentViews: AgentView[],
  { viewer, filter, viewHash }: WatchView,
  position: Position,
  serialiser: EntrySerialiser,
): AsyncGenerator<string> {
  const slice = new TimeSlice();
  // Many watchers connect at once when a replica stops, so yield even before the first agent.
  await slice.yieldToEventLoop();
  let agentsJson = '';
  let agentCount = 0;
  for (const agentView of agentViews) {
    if (slice.isExpired) await slice.yieldToEventLoop();
    const match = matchAgent(agentView, viewer, filter);
    if (!match) continue;
    if (
      agentCount === AGENTS_PER_SNAPSHOT_EVENT ||
      agentsJson.length >= CHARACTERS_PER_SNAPSHOT_EVENT
    ) {
      yield formatFrame('snapshot', `{"agents":[${agentsJson}],"more":true}`);
      [agentsJson, agentCount] = ['', 0];
    }
    agentsJson += (agentCount++ > 0 ? ',' : '') + serialiser.getEntryJson(match);
  }
  yield formatFrame(
    'snapshot',
    `{"agents":[${agentsJson}],"more":false}`,
    formatEventId(position, viewHash),
  );
}

export function buildResetFrame(reason: ResetReason): string {
  return formatFrame('reset', JSON.stringify({ reason }));
}

/** The id advances an idle watcher's cursor, which prevents `cursor_too_old`. */
export function buildHeartbeatFrame(
  staleSeconds: number,
  position: Position,
  { viewHash }: WatchView,
): string {
  return formatFrame(
    'heartbeat',
    JSON.stringify({ staleSeconds }),
    formatEventId(position, viewHash),
  );
}
