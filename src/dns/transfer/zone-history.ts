import { Injectable } from '@nestjs/common';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { estimateRecordBytes } from '../../domain/agents/memory-estimate.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { DnsViewers, type ViewerLister } from '../server/dns-viewers.js';
import { AgentRecords } from '../zone/agent-records.js';
import { affectsZone } from './published-agent.js';
import { ZoneIndex } from './zone-index.js';

export const MAX_VERSIONS = 1000;
/** Writing an index entry copies the tree nodes on its path. */
const COPIED_BYTES_PER_WRITE = 1024;
const BYTES_PER_INDEX_ENTRY = 80;

/** The immutable content of the zone at one serial. */
export interface ZoneVersion {
  /** Not reduced modulo 2^32. */
  readonly serial: number;
  /** The last change that it includes. */
  readonly seq: number;
  readonly index: ZoneIndex;
  readonly listViewers: ViewerLister;
  /** The agents that differ from the previous version. */
  readonly changedAgentKeys: readonly string[];
  /** An estimate of the memory that the previous version does not share with this one. */
  readonly replacedBytes: number;
}

type PendingChange = { seq: number } & (
  { agentKey: string; view: AgentView | undefined } | { listViewers: ViewerLister }
);

/**
 * The recent versions of the zone. The registry is usually ahead of the serial, so changes are
 * queued until a serial covers them. Every replica thus serves the same records for a serial.
 *
 * If no client may transfer the zone, no change is queued and the one version is empty.
 */
@Injectable()
export class ZoneHistory {
  /** The last change that affects the zone, or the position of a snapshot that was loaded since. */
  lastChangeSeq = 0;
  /** The number of snapshots loaded. Each one discards all versions. */
  loadCount = 0;
  /** Oldest first. */
  private versions: ZoneVersion[] = [];
  private pendingChanges: PendingChange[] = [];
  private snapshotSeq = 0;
  private snapshotViewers: ViewerLister;
  private readonly isEnabled: boolean;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly follower: LogFollower,
    private readonly viewers: DnsViewers,
    private readonly records: AgentRecords,
    private readonly settings: Settings,
    namespaces: Namespaces,
  ) {
    this.isEnabled = settings.dns.transferAllow.length > 0;
    this.snapshotViewers = viewers.captureViewers();
    registry.on('load', () => this.resetToSnapshot());
    registry.on('change', (event) => {
      if (!affectsZone(event)) return;
      const { seq, subject } = event.change;
      this.lastChangeSeq = seq;
      if (this.isEnabled) this.pendingChanges.push({ seq, agentKey: subject, view: event.after });
    });

    let accessKey = getAccessKey(namespaces);
    namespaces.store.on('change', () => {
      const previousKey = accessKey;
      accessKey = getAccessKey(namespaces);
      if (accessKey === previousKey) return;
      const { seq } = follower.position;
      this.lastChangeSeq = seq;
      if (this.isEnabled) this.pendingChanges.push({ seq, listViewers: viewers.captureViewers() });
    });
  }

  /** Undefined from the load of a snapshot until a serial covers it. */
  get latestVersion(): ZoneVersion | undefined {
    return this.versions.at(-1);
  }

  /** The version whose serial is `serial` modulo 2^32, and all later ones. Empty if it is unknown. */
  listVersionsFrom(serial: number): ZoneVersion[] {
    const index = this.versions.findLastIndex((version) => version.serial % 2 ** 32 === serial);
    return index < 0 ? [] : this.versions.slice(index);
  }

  /**
   * Adds the zone as of change `seq`, unless that state is not available. The caller must exhaust
   * the generator, and may yield to the event loop between its steps.
   */
  *addVersion(serial: number, seq: number): Generator<void> {
    const { latestVersion: previous, loadCount } = this;
    if (seq < (previous?.seq ?? this.snapshotSeq) || seq > this.follower.position.seq) return;

    let listViewers = previous?.listViewers ?? this.snapshotViewers;
    const changedViews = new Map<string, AgentView | undefined>();
    const changeCount = this.pendingChanges.findLastIndex((change) => change.seq <= seq) + 1;
    for (const change of this.pendingChanges.splice(0, changeCount)) {
      if ('listViewers' in change) ({ listViewers } = change);
      else changedViews.set(change.agentKey, change.view);
    }

    const index = previous?.index.clone() ?? new ZoneIndex(this.records);
    const previousIndexBytes = index.entryCount * BYTES_PER_INDEX_ENTRY;
    let [stateBytes, writeCount] = [0, 0];
    for (const [agentKey, view] of changedViews) {
      const replaced = index.findAgent(agentKey);
      if (replaced) stateBytes += estimateRecordBytes(replaced.match.view.state);
      writeCount += index.replaceAgent(agentKey, view);
      yield;
    }
    if (loadCount !== this.loadCount) return;

    this.versions.push({
      serial,
      seq,
      index,
      listViewers,
      changedAgentKeys: previous ? [...changedViews.keys()] : [],
      replacedBytes: stateBytes + Math.min(writeCount * COPIED_BYTES_PER_WRITE, previousIndexBytes),
    });
    this.evictOldVersions();
  }

  private evictOldVersions(): void {
    const maxCount = this.isEnabled ? MAX_VERSIONS : 1;
    let remainingBytes = this.settings.memory.zoneHistoryBytes;
    const oldestIndex = this.versions.findLastIndex(
      ({ replacedBytes }) => (remainingBytes -= replacedBytes) < 0,
    );
    this.versions.splice(0, Math.max(oldestIndex, this.versions.length - maxCount));
  }

  private resetToSnapshot(): void {
    const { seq } = this.follower.position;
    this.loadCount++;
    this.lastChangeSeq = this.snapshotSeq = seq;
    this.snapshotViewers = this.viewers.captureViewers();
    this.versions = [];
    this.pendingChanges = [];
    if (!this.isEnabled) return;
    for (const view of this.registry.listViews())
      this.pendingChanges.push({ seq, agentKey: view.agent.id, view });
  }
}

/** Equal for two states of `namespaces` if each client has the same viewers in both. */
function getAccessKey(namespaces: Namespaces): string {
  return JSON.stringify(namespaces.listAll().map(({ id, dnsNetworks }) => [id, dnsNetworks]));
}
