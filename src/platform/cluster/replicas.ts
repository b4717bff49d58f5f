import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { Injectable } from '@nestjs/common';
import { selectMember } from '../../common/rendezvous.js';
import { Settings } from '../config/settings.js';
import { Scheduler } from '../scheduler/scheduler.js';
import { Database } from '../database/database.js';
import {
  deleteReplica,
  pruneReplicas,
  writeHeartbeat,
  type Replica,
} from './replicas.repository.js';

const HEARTBEAT_INTERVAL_MS = 300;

/** Tracks the live replicas, and partitions the background work among them. */
@Injectable()
export class Replicas extends EventEmitter<{ change: [] }> {
  /** Stable across restarts, so that a new process need not wait for the heartbeat timeout. */
  readonly id: string;
  live: Replica[] = [];
  listeningSince?: string;
  /**
   * True while this replica suspects a network partition. Its work moves to other replicas, if any.
   */
  isIsolated = false;
  private workerIds: string[] = [];

  constructor(
    private readonly database: Database,
    private readonly scheduler: Scheduler,
    { host, httpPort }: Settings,
  ) {
    super();
    this.id = `${hostname()}/${host}:${httpPort}`;
    scheduler.repeat('heartbeat', HEARTBEAT_INTERVAL_MS, () => this.sendHeartbeat());
    this.repeatOnOne('prune dead replicas', 60_000, () => pruneReplicas(database));
  }

  /** Briefly after a membership change, `key` may have two owners or none. */
  ownsKey(key: string): boolean {
    return selectMember(key, this.workerIds) === this.id;
  }

  /** Repeats a job on the replica that owns the key `name`. */
  repeatOnOne(name: string, intervalMs: number, run: () => Promise<unknown>): void {
    this.scheduler.repeat(name, intervalMs, async () => {
      if (this.ownsKey(name)) await run();
    });
  }

  /**
   * Reassigns this replica's work immediately. If the query fails, the heartbeat timeout does so.
   */
  async deregister(): Promise<void> {
    if (this.live.length === 0) return;
    await deleteReplica(this.database, this.id).catch(() => undefined);
  }

  private async sendHeartbeat(): Promise<void> {
    try {
      const rows = await writeHeartbeat(this.database, this);
      this.listeningSince = rows[0]?.listeningSince;
      this.setLive(rows.map(({ id, isIsolated }) => ({ id, isIsolated })));
    } catch (error) {
      // This replica cannot store results, and its work may be reassigned.
      this.setLive([]);
      throw error;
    }
  }

  private setLive(live: Replica[]): void {
    this.live = live;
    const connected = live.filter(({ isIsolated }) => !isIsolated);
    const workerIds = (connected.length > 0 ? connected : live).map(({ id }) => id);
    if (workerIds.join() === this.workerIds.join()) return;
    this.workerIds = workerIds;
    this.emit('change');
  }
}
