import { Injectable } from '@nestjs/common';
import { VERSION } from '../../common/package.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { WatchService } from '../../events/stream/watch.service.js';
import { Prober } from '../../health/prober.js';
import { Metrics } from './metrics.js';

/** The lag and load of this replica. */
@Injectable()
export class ReplicaMetrics {
  constructor(
    metrics: Metrics,
    follower: LogFollower,
    replicas: Replicas,
    prober: Prober,
    watches: WatchService,
  ) {
    const registerGauge = (name: string, help: string, readValue: () => number): void =>
      metrics.registerGauge(name, help, [], readValue);

    metrics.registerGauge('rollcall_build_info', 'The running version.', ['version'], () => [
      [{ version: VERSION }, 1],
    ]);
    registerGauge(
      'rollcall_follower_lag_seconds',
      'How long this replica has been unable to confirm that it is up to date.',
      () => follower.staleSeconds,
    );
    registerGauge(
      'rollcall_log_position',
      'The seq of the last change that this replica has applied.',
      () => follower.position.seq,
    );
    registerGauge(
      'rollcall_replicas',
      'Live replicas that this one knows of, itself included.',
      () => replicas.live.length,
    );
    registerGauge(
      'rollcall_probe_targets',
      'Instances that this replica probes.',
      () => prober.targetCount,
    );
    registerGauge(
      'rollcall_probe_lag_seconds',
      'The maximum delay of a recent probe after its scheduled time.',
      () => prober.lagMs / 1000,
    );
    registerGauge(
      'rollcall_probe_braking',
      '1 while no probe gets a response, and the partition guard suppresses status changes.',
      () => Number(replicas.isIsolated),
    );
    registerGauge('rollcall_watchers', 'Open event streams.', () => watches.watcherCount);
  }
}
