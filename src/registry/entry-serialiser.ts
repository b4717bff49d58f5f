import { Injectable } from '@nestjs/common';
import { getStringBytes } from '../common/string-bytes.js';
import { Settings } from '../platform/config/settings.js';
import { toEntry, type Entry } from './entry.js';
import type { AgentView } from './agent-view.js';
import type { Match } from './match.js';

/** Serialises entries. Most matches include all of an agent's instances, so that JSON is cached. */
@Injectable()
export class EntrySerialiser {
  private jsonByView = new WeakMap<AgentView, string>();
  /** Bytes added since the cache was last cleared, including garbage-collected entries. */
  private cachedBytes = 0;

  constructor(private readonly settings: Settings) {}

  getEntry(match: Match): Entry {
    return toEntry(match, this.settings.publicUrl);
  }

  getEntryJson(match: Match): string {
    const { view, instances } = match;
    const hasAllInstances =
      instances.length === view.instances.length &&
      instances.every((instance, index) => instance === view.instances[index]);
    let json = hasAllInstances ? this.jsonByView.get(view) : undefined;
    if (json === undefined) {
      json = JSON.stringify(this.getEntry(match));
      if (hasAllInstances) this.cacheEntry(view, json);
    }
    return json;
  }

  private cacheEntry(view: AgentView, json: string): void {
    const bytes = getStringBytes(json);
    if (this.cachedBytes + bytes > this.settings.memory.entryCacheBytes) {
      this.jsonByView = new WeakMap();
      this.cachedBytes = 0;
    }
    this.jsonByView.set(view, json);
    this.cachedBytes += bytes;
  }
}
