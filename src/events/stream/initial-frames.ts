import { Injectable } from '@nestjs/common';
import { Problem } from '../../common/problem.js';
import { TimeSlice } from '../../common/time-slice.js';
import { Database } from '../../platform/database/database.js';
import type { Position } from '../../platform/change-log/change.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { readChangesAfter } from '../../platform/change-log/read.js';
import { AgentRegistry, type AgentChangeEvent } from '../../registry/agent-registry.js';
import { EntrySerialiser } from '../../registry/entry-serialiser.js';
import type { AgentView } from '../../registry/agent-view.js';
import { findMatchingAgents } from '../../registry/index/queries.js';
import { parseEventId } from './event-id.js';
import {
  buildHeartbeatFrame,
  buildResetFrame,
  generateSnapshotFrames,
  buildTransitionFrames,
  type ResetReason,
  type WatchView,
} from './frames.js';
import { reconstructTransitions } from './replay.js';

/** If a watcher has missed more changes, a snapshot is cheaper than a replay. */
const MAX_REPLAYED_CHANGES = 2000;
const MAX_REPLAYED_CHARACTERS = 4 * 1024 * 1024;

/** Builds the frames that bring a new watcher up to the current log position. */
@Injectable()
export class InitialFrames {
  constructor(
    private readonly registry: AgentRegistry,
    private readonly serialiser: EntrySerialiser,
    private readonly follower: LogFollower,
    private readonly database: Database,
  ) {
    // Each resuming watcher adds a listener.
    registry.setMaxListeners(0);
  }

  /** Captures the registry at the time of the call. Later changes do not affect the frames. */
  createSnapshot(view: WatchView, reason?: ResetReason): AsyncIterable<string> {
    const { registry, serialiser } = this;
    const { position, staleSeconds } = this.follower;
    const agentViews = findMatchingAgents(registry.index, view.viewer, view.filter);
    return (async function* (): AsyncGenerator<string> {
      if (reason) yield buildResetFrame(reason);
      yield* generateSnapshotFrames(agentViews, view, position, serialiser);
      yield buildHeartbeatFrame(staleSeconds, position, view);
    })();
  }

  /**
   * Returns the frames of the changes since `lastEventId`, or the reason that a snapshot is
   * required.
   */
  async replayChanges(view: WatchView, lastEventId: string): Promise<string[] | ResetReason> {
    const { position, staleSeconds } = this.follower;
    const { position: cursor, viewHash } = parseEventId(lastEventId) ?? {};
    if (!cursor || cursor.seq > position.seq) return 'cursor_unknown';
    if (viewHash !== view.viewHash) return viewHash ? 'view_changed' : 'cursor_too_old';

    const isCurrent = cursor.seq === position.seq && cursor.stamp === position.stamp;
    const frames = isCurrent ? [] : await this.readFramesBetween(view, cursor, position);
    return frames
      ? [...frames, buildHeartbeatFrame(staleSeconds, position, view)]
      : 'cursor_too_old';
  }

  private async readFramesBetween(
    view: WatchView,
    from: Position,
    to: Position,
  ): Promise<string[] | undefined> {
    if (to.seq - from.seq > MAX_REPLAYED_CHANGES) return undefined;

    // The registry can change while the log is read.
    const agentViewsAtEnd = new Map<string, AgentView | undefined>();
    const recordPreviousView = ({ change, before }: AgentChangeEvent): void => {
      if (!agentViewsAtEnd.has(change.subject)) agentViewsAtEnd.set(change.subject, before);
    };
    const getAgentViewAtEnd = (id: string): AgentView | undefined =>
      agentViewsAtEnd.has(id) ? agentViewsAtEnd.get(id) : this.registry.get(id);
    this.registry.on('change', recordPreviousView);
    try {
      const page = await readChangesAfter(this.database, from, to.seq - from.seq);
      // Large changes end the page early.
      if (page?.hasMore && (page.changes.at(-1)?.seq ?? 0) < to.seq) return undefined;
      const agentChanges = page?.changes.filter(
        ({ kind, seq }) => kind === this.registry.kind && seq <= to.seq,
      );
      return (
        agentChanges &&
        (await this.buildFrames(view, reconstructTransitions(agentChanges, getAgentViewAtEnd)))
      );
    } catch (error) {
      // During a database outage, a snapshot can still be served from memory.
      if (error instanceof Problem) return undefined;
      throw error;
    } finally {
      this.registry.off('change', recordPreviousView);
    }
  }

  /**
   * A `put` repeats the agent's whole entry, so a few changes to a large agent can exceed
   * `MAX_REPLAYED_CHARACTERS`.
   */
  private async buildFrames(
    view: WatchView,
    reversedTransitions: Iterable<AgentChangeEvent>,
  ): Promise<string[] | undefined> {
    const slice = new TimeSlice();
    const frames: string[] = [];
    let characterCount = 0;
    for (const transition of reversedTransitions) {
      if (slice.isExpired) await slice.yieldToEventLoop();
      const frame = buildTransitionFrames(transition, view, this.serialiser);
      if (!frame) continue;
      if ((characterCount += frame.length) > MAX_REPLAYED_CHARACTERS) return undefined;
      frames.push(frame);
    }
    return frames.reverse();
  }
}
