import { Injectable } from '@nestjs/common';
import type { AgentState, Timestamp } from '../../domain/agents/agent.js';
import type { Caller } from '../../auth/caller.js';
import { Problem } from '../../common/problem.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { ResourceStores, type ResourceStore } from '../../platform/change-log/resource-store.js';
import { Replicas } from '../../platform/cluster/replicas.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { Reconciler, type Derivation } from '../../registry/reconciler.js';
import { SignersService } from '../../verification/signers.service.js';
import { applyRequiredScopes, applyRules } from './enforcement.js';
import { buildRuleReport } from './rule-report.js';
import type { Rule, RuleReport } from './rules.schemas.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';

const MAX_RULES = 1000;

interface StoredRule {
  id: string;
  /** A copy of `rule.namespace`, since the audit trail reads it from the top level. */
  namespace?: string;
  rule: Rule;
}

/** Stores the admission rules, and reconciles each agent's `requiredScopes` and violations with them. */
@Injectable()
export class RulesService implements Derivation {
  readonly name = 'apply admission rules';
  /** Sorted by `name`. */
  rules: Rule[] = [];
  private readonly store: ResourceStore<StoredRule>;
  private readonly reconciler: Reconciler;

  constructor(
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly signers: SignersService,
    private readonly follower: LogFollower,
    private readonly namespaces: Namespaces,
    stores: ResourceStores,
    scheduler: Scheduler,
    replicas: Replicas,
  ) {
    this.reconciler = new Reconciler(this, registry, scheduler, replicas);
    this.store = stores.create('rule', MAX_RULES);
    this.store.on('change', () => {
      this.rules = this.store.listAll().map(({ rule }) => rule);
      this.reconciler.invalidateAll();
    });
  }

  async create(caller: Caller, rule: Rule, isDryRun: boolean): Promise<RuleReport> {
    await this.assertReferencesExist(rule);
    if (isDryRun) {
      this.store.assertAbsent(rule.name, this.store.getState(rule.name));
    } else {
      await this.store.create(caller.id, toStoredRule(rule));
      // The rule must be in effect before the response is sent.
      await this.reconciler.reconcile();
    }
    return this.buildReport(rule);
  }

  async replace(caller: Caller, id: string, rule: Rule, isDryRun: boolean): Promise<RuleReport> {
    if (rule.name !== id)
      throw new Problem('invalid_request', `Cannot rename rule "${id}" to "${rule.name}".`, {
        field: 'name',
      });
    await this.assertReferencesExist(rule);
    if (isDryRun) {
      this.store.get(id);
    } else {
      await this.store.update(caller.id, id, () => toStoredRule(rule));
      await this.reconciler.reconcile();
    }
    return this.buildReport(rule);
  }

  async remove(caller: Caller, id: string): Promise<void> {
    await this.store.remove(caller.id, id);
    await this.reconciler.reconcile();
  }

  getReport(id: string): Promise<RuleReport> {
    return this.buildReport(this.store.get(id).rule);
  }

  apply(state: AgentState, now: Timestamp): AgentState {
    return applyRules(state, this.rules, now);
  }

  isOutdated({ state }: AgentView, previous?: AgentView): boolean {
    return applyRules(state, this.rules, state.agent.createdAt, previous?.state) !== state;
  }

  update({ state }: AgentView): Promise<void> {
    const changesScopes = applyRequiredScopes(state, this.rules) !== state;
    const action = changesScopes ? 'agent.scopes_required' : 'agent.rules_applied';
    return this.writer.updateAsSystem(state.agent.id, action, (current, now) =>
      this.apply(current, now),
    );
  }

  private buildReport(rule: Rule): Promise<RuleReport> {
    return buildRuleReport(rule, [...this.registry.listViews()]);
  }

  /** A misspelt name in `signers` would make the rule reject the intended signer's cards. */
  private async assertReferencesExist(rule: Rule): Promise<void> {
    await this.namespaces.assertExists(rule.namespace);
    const names = rule.type === 'reserve-capability' ? (rule.signers ?? []) : [];
    for (const [index, name] of names.entries()) {
      const signer = await this.follower.find(() => this.signers.store.getState(name));
      const field = `signers[${index}]`;
      if (!signer)
        throw new Problem('invalid_request', `Signer "${name}" does not exist. Enrol it first.`, {
          field,
        });
      if (rule.namespace && signer.namespace && signer.namespace !== rule.namespace) {
        const detail = `Signer "${name}" is enrolled for namespace "${signer.namespace}", and verifies nothing in "${rule.namespace}".`;
        throw new Problem('invalid_request', detail, { field });
      }
    }
  }
}

function toStoredRule(rule: Rule): StoredRule {
  const { name: id, namespace } = rule;
  return { id, ...(namespace && { namespace }), rule };
}
