import type { AgentChangeEvent } from '../../registry/agent-registry.js';
import { listCapabilityKeys } from '../../registry/agent-view.js';
import type { EventStream } from './event-stream.js';
import type { WatchView } from './frames.js';

const ANY_CAPABILITY = '';

/** Watchers with the same view. Each frame is built once per group. */
export interface WatchGroup {
  view: WatchView;
  streams: Set<EventStream>;
}

/**
 * Indexes watchers by a capability that they require, so that a change is evaluated only for the
 * groups that it can affect.
 */
export class WatchGroups {
  private readonly byCapability = new Map<string, Map<string, WatchGroup>>();

  /** Views with the same `groupKey` must be equal. Returns a function that removes `stream`. */
  addStream(groupKey: string, view: WatchView, stream: EventStream): () => void {
    const { capabilities, skills, tags } = view.filter;
    const capability = (capabilities ?? skills ?? tags)?.[0] ?? ANY_CAPABILITY;
    const groups = this.byCapability.getOrInsertComputed(
      capability,
      () => new Map<string, WatchGroup>(),
    );
    const { streams } = groups.getOrInsertComputed(groupKey, () => ({
      view,
      streams: new Set<EventStream>(),
    }));
    streams.add(stream);
    return () => {
      streams.delete(stream);
      if (streams.size === 0) groups.delete(groupKey);
      if (groups.size === 0) this.byCapability.delete(capability);
    };
  }

  *listGroups(): Generator<WatchGroup> {
    for (const groups of this.byCapability.values()) yield* groups.values();
  }

  *listAffectedGroups({ before, after }: AgentChangeEvent): Generator<WatchGroup> {
    if (this.byCapability.size === 0) return;
    const cards = [...(before?.cards ?? []), ...(after?.cards ?? [])];
    for (const capability of new Set([ANY_CAPABILITY, ...cards.flatMap(listCapabilityKeys)])) {
      yield* this.byCapability.get(capability)?.values() ?? [];
    }
  }
}
