import { Injectable } from '@nestjs/common';
import { getViewerKey } from '../../domain/agents/access.js';
import { isCallerValid, type Caller } from '../../auth/caller.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { SharedQuota } from '../../auth/shared-quota.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { AgentRegistry, type AgentChangeEvent } from '../../registry/agent-registry.js';
import { EntrySerialiser } from '../../registry/entry-serialiser.js';
import { parseEventId } from './event-id.js';
import type { EventStream } from './event-stream.js';
import {
  buildHeartbeatFrame,
  buildTransitionFrames,
  type ResetReason,
  type WatchView,
} from './frames.js';
import { InitialFrames } from './initial-frames.js';
import { WatchGroups } from './watch-groups.js';

const MAX_WATCHERS = 10_000;
const CHECK_INTERVAL_MS = 500;
const HEARTBEAT_INTERVAL_MS = 10_000;

export interface WatchRequest extends WatchView {
  /** Undefined for an anonymous watcher. */
  caller?: Caller;
  url: string;
  lastEventId?: string;
}

/** Sends each change to the watchers whose view it affects. */
@Injectable()
export class WatchService {
  private readonly groups = new WatchGroups();
  private readonly requestsByStream = new Map<EventStream, WatchRequest>();
  private readonly quota = new SharedQuota({ resource: 'watches', maxCount: MAX_WATCHERS });
  private readonly unflushedStreams = new Set<EventStream>();
  private lastHeartbeat = { sentAtMs: 0, wasStale: false };

  constructor(
    private readonly initialFrames: InitialFrames,
    private readonly serialiser: EntrySerialiser,
    private readonly follower: LogFollower,
    private readonly scheduler: Scheduler,
    registry: AgentRegistry,
    private readonly namespaces: Namespaces,
  ) {
    // `anonymousReads` may have changed, so anonymous watchers must reconnect.
    namespaces.store.on('change', () => {
      for (const [stream, { caller }] of this.requestsByStream) if (!caller) stream.end();
    });
    registry.on('change', (transition) => this.publishTransition(transition));
    registry.on('load', () => this.resetStreams());
    scheduler.repeat('check watchers', CHECK_INTERVAL_MS, () => this.checkWatchers());
    scheduler.signal.addEventListener('abort', () =>
      this.requestsByStream.forEach((_, stream) => stream.end()),
    );
  }

  get watcherCount(): number {
    return this.requestsByStream.size;
  }

  /** `openStream` is called only if the watcher is accepted. */
  async startWatch(request: WatchRequest, openStream: () => EventStream): Promise<void> {
    const { lastEventId } = request;
    // `lastEventId` may be from a replica that is ahead. The watcher must not receive older state.
    if ((parseEventId(lastEventId ?? '')?.position.seq ?? 0) > this.follower.position.seq)
      await this.follower.catchUp();
    if (this.scheduler.signal.aborted)
      throw new Problem('overloaded', 'This replica is stopping.', { retryAfterSeconds: 2 });

    if (request.caller) this.assertWatcherQuota(request.caller);
    const releaseSlot = this.quota.acquire(request.caller);
    const stream = this.registerStream(request, openStream());
    stream.onClose(releaseSlot);
    try {
      const replay = lastEventId
        ? await this.initialFrames.replayChanges(request, lastEventId)
        : undefined;
      await (typeof replay === 'object'
        ? stream.sendAndResume(replay)
        : this.sendSnapshot(stream, request, replay));
    } catch (error) {
      stream.end();
      throw error;
    }
  }

  /** The quota is that of the credential's namespace, whichever namespaces the caller watches. */
  private assertWatcherQuota(caller: Caller): void {
    const { owner, namespace, isAdmin } = caller;
    const maxCount = this.namespaces.get(namespace)?.quotas?.watchers;
    const count = this.quota.getOwnerCount(caller);
    if (isAdmin || maxCount === undefined || count < maxCount) return;
    const detail = `Owner ${quote(owner)} of namespace "${namespace}" has ${count} watchers on this replica, and the quota "watchers" is ${maxCount}. Close a watch, or ask an admin to raise the quota.`;
    throw new Problem('rate_limited', detail, { retryAfterSeconds: 2 });
  }

  private registerStream(request: WatchRequest, stream: EventStream): EventStream {
    const removeStream = this.groups.addStream(
      getViewerKey(request.viewer) + request.url,
      request,
      stream,
    );
    this.requestsByStream.set(stream, request);
    stream.onClose(() => {
      removeStream();
      this.requestsByStream.delete(stream);
    });
    return stream;
  }

  private sendSnapshot(stream: EventStream, view: WatchView, reason?: ResetReason): Promise<void> {
    stream.pause();
    return stream.sendAndResume(this.initialFrames.createSnapshot(view, reason));
  }

  private publishTransition(transition: AgentChangeEvent): void {
    for (const { view, streams } of this.groups.listAffectedGroups(transition)) {
      const frame = buildTransitionFrames(transition, view, this.serialiser);
      if (frame) this.broadcastFrame(streams, frame);
    }
  }

  /** The events of one commit reach each watcher in one write. */
  private broadcastFrame(streams: Iterable<EventStream>, frame: string): void {
    if (this.unflushedStreams.size === 0) queueMicrotask(() => void this.flushStreams());
    const bytes = Buffer.from(frame);
    for (const stream of streams) {
      stream.enqueueFrame(bytes);
      this.unflushedStreams.add(stream);
    }
  }

  private flushStreams(): Promise<void> {
    return forEachYielding(
      this.unflushedStreams,
      (stream) => {
        this.unflushedStreams.delete(stream);
        stream.flush();
      },
      TimeSlice.createHighPriority(),
    );
  }

  private resetStreams(): void {
    for (const stream of this.requestsByStream.keys()) {
      if (stream.isLive) stream.pause();
      else stream.end();
    }
    void forEachYielding([...this.requestsByStream], ([stream, view]) => {
      void this.sendSnapshot(stream, view, 'reloaded');
    });
  }

  private checkWatchers(): void {
    for (const [stream, { caller }] of this.requestsByStream) {
      if (caller && !isCallerValid(caller)) stream.end();
    }
    const { staleSeconds, position } = this.follower;
    const heartbeat = { sentAtMs: performance.now(), wasStale: staleSeconds > 0 };
    const isDue = heartbeat.sentAtMs - this.lastHeartbeat.sentAtMs >= HEARTBEAT_INTERVAL_MS;
    if (!isDue && heartbeat.wasStale === this.lastHeartbeat.wasStale) return;

    this.lastHeartbeat = heartbeat;
    for (const { view, streams } of this.groups.listGroups())
      this.broadcastFrame(streams, buildHeartbeatFrame(staleSeconds, position, view));
  }
}
