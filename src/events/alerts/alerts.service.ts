import { Injectable } from '@nestjs/common';
import { Replicas } from '../../platform/cluster/replicas.js';
import { Settings } from '../../platform/config/settings.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { KeyedSchedule } from '../../platform/scheduler/keyed-schedule.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { AgentRegistry, type AgentChangeEvent } from '../../registry/agent-registry.js';
import { subscribesToAlerts } from '../webhooks/webhook.js';
import { WebhooksService } from '../webhooks/webhooks.service.js';
import { AlertEvaluator } from './alert-evaluator.js';
import { CapabilityStatesRepository } from './capability-states.repository.js';
import { listAffectedKeys } from './providers.js';

const TASK_KEY = 'capability alerts';
const EVALUATION_INTERVAL_MS = 250;

/** Runs an `AlertEvaluator` on one replica, and only while a webhook subscribes to alerts. */
@Injectable()
export class AlertsService {
  /** The subject is true while a webhook subscribes. */
  private readonly schedule: KeyedSchedule<boolean, undefined>;
  private evaluator?: AlertEvaluator;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly states: CapabilityStatesRepository,
    private readonly follower: LogFollower,
    private readonly scheduler: Scheduler,
    private readonly settings: Settings,
    { store }: WebhooksService,
    replicas: Replicas,
  ) {
    this.schedule = new KeyedSchedule<boolean, undefined>(
      {
        initialise: () => ({ state: undefined, delayMs: 0 }),
        shouldRestart: (before, after) => before !== after,
        run: async (task) => {
          await (task.subject ? this.evaluate(task) : this.clearStates(task));
          return EVALUATION_INTERVAL_MS;
        },
      },
      scheduler,
      replicas,
    );
    const assignTask = (): void => {
      const isSubscribed = store.listAll().some(subscribesToAlerts);
      this.schedule.assign(TASK_KEY, isSubscribed, false);
      if (!isSubscribed || !this.schedule.tasks.has(TASK_KEY)) this.discardEvaluator();
    };
    store.on('change', assignTask);
    replicas.on('change', assignTask);
    registry.on('load', () => this.discardEvaluator());
  }

  private async evaluate(task: { isActive: boolean }): Promise<void> {
    if (this.follower.staleSeconds > 0) return;
    try {
      await (this.evaluator ??= this.createEvaluator()).evaluate(task);
    } catch (error) {
      this.discardEvaluator();
      throw error;
    }
  }

  /** Otherwise a later webhook would receive the outages of the time without a subscriber. */
  private async clearStates(task: { isActive: boolean }): Promise<void> {
    await this.states.deleteAll();
    if (task.isActive) this.schedule.cancel(TASK_KEY);
  }

  private createEvaluator(): AlertEvaluator {
    const { registry, states, scheduler, settings } = this;
    registry.on('change', this.handleChange);
    return new AlertEvaluator(registry, states, scheduler.clock, settings.alertDelaySeconds * 1000);
  }

  private discardEvaluator(): void {
    this.registry.off('change', this.handleChange);
    this.evaluator = undefined;
  }

  private readonly handleChange = (event: AgentChangeEvent): void =>
    this.evaluator?.markDirty(listAffectedKeys(event));
}
