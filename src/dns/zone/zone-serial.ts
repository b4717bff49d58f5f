import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { VERSION } from '../../common/package.js';
import { sha256 } from '../../common/text.js';
import { forEachYielding } from '../../common/time-slice.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { Database } from '../../platform/database/database.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { Settings } from '../../platform/config/settings.js';
import { ZoneHistory } from '../transfer/zone-history.js';
import {
  incrementSerial,
  raiseSerialToCeiling,
  readSerial,
  readVersions,
  type VersionAuthor,
} from './zone-serial.repository.js';

const SYNC_INTERVAL_MS = 100;
/** The interval while this replica knows of no change. Another one can still advance the serial. */
const IDLE_SYNC_INTERVAL_MS = 1000;
/** Below the 5 s for which dig and Knot wait for a response. */
const PENDING_CHANGES_TIMEOUT_MS = 3000;
const PENDING_CHANGES_POLL_MS = 20;

/**
 * The SOA serial, which replicas share through the database. It never exceeds a ceiling that is the
 * Unix time at startup and then follows the registry clock. So the startup after a restore passes
 * every serial that was served before, and a wall-clock step has no effect on a running replica.
 *
 * A serial identifies a log position and the settings of the replica that created it, and so the
 * exact content of the zone. A replica transfers only the serials that have its own settings.
 */
@Injectable()
export class ZoneSerial {
  /** Not reduced modulo 2^32. */
  private servedSerial?: number;
  /** The highest serial whose version row has been read. */
  private knownSerial = 0;
  private latestAuthor?: VersionAuthor;
  private syncedAtMs = 0;
  private readonly author: VersionAuthor;

  constructor(
    private readonly database: Database,
    private readonly follower: LogFollower,
    private readonly replicas: Replicas,
    private readonly history: ZoneHistory,
    scheduler: Scheduler,
    settings: Settings,
  ) {
    this.author = { settingsDigest: computeSettingsDigest(settings), replicaId: replicas.id };
    scheduler.repeat('sync the zone serial', SYNC_INTERVAL_MS, () => this.syncSerial());
  }

  get isLoaded(): boolean {
    return this.servedSerial !== undefined;
  }

  /** Serials wrap (RFC 1982). */
  get value(): number {
    if (this.servedSerial === undefined) throw new Error('The zone serial has not been loaded');
    return this.servedSerial % 2 ** 32;
  }

  /** Call once at startup, after `LogFollower.load`. */
  load(): Promise<void> {
    return this.raiseToCeiling(0);
  }

  /**
   * Resolves when the latest version has every change that was applied before the call, or at a
   * timeout. Returns undefined if it already has them, or if the database is unreachable.
   */
  waitForPendingChanges(): Promise<void> | undefined {
    const { lastChangeSeq } = this.history;
    if (!this.isLoaded || this.isPublished(lastChangeSeq) || this.follower.staleSeconds > 0)
      return undefined;
    return this.waitUntilPublished(lastChangeSeq);
  }

  private async waitUntilPublished(seq: number): Promise<void> {
    const deadline = performance.now() + PENDING_CHANGES_TIMEOUT_MS;
    while (!this.isPublished(seq) && performance.now() < deadline)
      await sleep(PENDING_CHANGES_POLL_MS, undefined, { ref: false });
  }

  private isPublished(seq: number): boolean {
    const version = this.history.latestVersion;
    return version !== undefined && version.serial === this.servedSerial && version.seq >= seq;
  }

  /** If the serial is already at the ceiling, `syncSerial` increments it within a second. */
  private async raiseToCeiling(minSerial: number): Promise<void> {
    const { serial, isAdvanced } = await raiseSerialToCeiling(
      this.database,
      minSerial,
      this.author,
    );
    this.servedSerial = serial;
    this.knownSerial = isAdvanced ? serial - 1 : serial;
  }

  private async syncSerial(): Promise<void> {
    if (!this.isLoaded) return;
    const needsIncrement = !this.isPublished(this.history.lastChangeSeq) || this.isLatestOrphaned();
    if (!needsIncrement && performance.now() - this.syncedAtMs < IDLE_SYNC_INTERVAL_MS) return;

    const { serial } = needsIncrement
      ? await incrementSerial(this.database, this.knownSerial, this.author)
      : await readSerial(this.database);
    // A lower serial means that a backup was restored.
    if (serial < this.knownSerial) await this.raiseToCeiling(this.knownSerial + 1);
    else if (serial > this.knownSerial) await this.publishVersions(serial);
    this.syncedAtMs = performance.now();
  }

  /** Secondaries may hold the latest serial, with the settings of a replica that has stopped. */
  private isLatestOrphaned(): boolean {
    const { latestAuthor } = this;
    const { live } = this.replicas;
    if (!latestAuthor || latestAuthor.settingsDigest === this.author.settingsDigest) return false;
    return live.length > 0 && !live.some(({ id }) => id === latestAuthor.replicaId);
  }

  private async publishVersions(maxSerial: number): Promise<void> {
    const { history } = this;
    const { loadCount } = history;
    const rows = await readVersions(this.database, this.knownSerial, maxSerial);
    // After a restore, only this read detects that a `seq` in memory is not the one in `rows`.
    await this.follower.catchUp();
    for (const { serial, seq, settingsDigest } of rows) {
      if (loadCount !== history.loadCount) break;
      if (settingsDigest !== this.author.settingsDigest) continue;
      await forEachYielding(history.addVersion(serial, seq), () => undefined);
      if (history.latestVersion?.serial === serial) this.servedSerial = serial;
    }
    this.knownSerial = maxSerial;
    this.latestAuthor = rows.at(-1);
  }
}

/** Covers everything besides the log on which the records of a transfer depend. */
function computeSettingsDigest({ dns, publicUrl }: Settings): string {
  if (dns.transferAllow.length === 0) return '';
  const { zone, ttl, nameServers } = dns;
  const internal = dns.internal.map(([address, length]) => `${address.toString()}/${length}`);
  return sha256(JSON.stringify([VERSION, publicUrl, zone, ttl, nameServers, internal.toSorted()]));
}
