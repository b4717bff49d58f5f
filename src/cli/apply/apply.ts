import { RollcallError } from 'a2a-rollcall/client';
import pMap from 'p-map';
import { OperatorError } from '../../common/operator-error.js';
import { getMemberKey } from '../../ingestion/apply/set-members.js';
import { listInputs, readInput } from '../input.js';
import { ProgressBar } from '../progress.js';
import { parseItems, mayContainPolicy, type Item } from './items.js';
import {
  listCreatedIds,
  type ApplySettings,
  type Change,
  type ChangeResult,
  type ItemResult,
} from './change.js';
import { isItemError } from './item-error.js';
import { KINDS, POLICY_KINDS, PUBLISHING_KINDS, type Kind } from './kinds.js';
import { loadReader } from './load-reader.js';
import { AppliedSet } from './set.js';
import { formatLimitHint } from './surplus.js';
import { reportUnlistedInstances } from './unlisted-instances.js';

/** The registry commits concurrent registrations in one transaction. */
const CONCURRENCY = 64;

interface Step {
  item: Item;
  change: Change;
  isLast: boolean;
}

export interface ApplyReport {
  results: ItemResult[];
  /** The error that aborted the run, such as an unreachable registry. `results` is then partial. */
  fatalError?: unknown;
}

/** Creates or updates the items in the files and directories at `paths`. */
export async function applyFiles(paths: string[], settings: ApplySettings): Promise<ApplyReport> {
  const sources = new Set((await Promise.all(paths.map(listInputs))).flat());
  return new ApplyRun(settings).run(sources);
}

/** An invalid item does not affect the others, unless they could be published without its restriction. */
class ApplyRun {
  private readonly fileFailures: ItemResult[] = [];
  private readonly resultByItem = new Map<Item, ItemResult>();
  private readonly changeResults = new Map<Item, ChangeResult>();
  private readonly sourceByKey = new Map<string, string>();
  /** The source of each failed item that restricts an agent, by subject. */
  private readonly failedRestrictions = new Map<string, string>();
  /** The agent items that failed with `limit_reached`. */
  private readonly limitFailures = new Map<Item, Change>();
  /** The source of the first namespace, rule or signer that failed. It may apply to any agent. */
  private failedPolicy?: string;
  private fatalError?: unknown;

  constructor(private readonly settings: ApplySettings) {}

  async run(sources: Iterable<string>): Promise<ApplyReport> {
    const itemsByFile: Item[][] = [];
    for (const source of sources) itemsByFile.push(await this.readItems(source));
    const items = itemsByFile.flat().sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));

    const progress = new ProgressBar(items.length);
    for (const [kind, itemsOfKind] of Map.groupBy(items, (item) => item.kind)) {
      for (const batch of await this.readChanges(kind, itemsOfKind)) {
        const runStep = async (step: Step): Promise<void> => {
          if (!this.fatalError) await this.runStep(step);
          progress.advance();
        };
        await pMap(batch, runStep, { concurrency: CONCURRENCY });
      }
    }
    progress.finish();
    if (this.listResults(items).every(({ error }) => !error) && !this.fatalError)
      this.checkInstances();
    const removals = await this.updateSet(items);
    return { results: [...this.listResults(items), ...removals], fatalError: this.fatalError };
  }

  private listResults(items: Item[]): ItemResult[] {
    return [...this.fileFailures, ...items.flatMap((item) => this.resultByItem.get(item) ?? [])];
  }

  /** Requires that no item failed, because the instance of a failed item would appear unlisted. */
  private checkInstances(): void {
    const listedIds = new Set(this.changeResults.values().map(({ instanceId }) => instanceId));
    for (const [item, changeResult] of this.changeResults) {
      const result = this.resultByItem.get(item) as ItemResult;
      this.resultByItem.set(
        item,
        reportUnlistedInstances(result, changeResult, listedIds, this.settings),
      );
    }
  }

  /** Records the applied items even after a failure, so that a later run can prune them. */
  private async updateSet(items: Item[]): Promise<ItemResult[]> {
    const { set: name, dryRun, namespace } = this.settings;
    const results = this.listResults(items);
    const isNamespacePlanned =
      dryRun && listCreatedIds(results, 'namespace').includes(namespace ?? '');
    const isEmpty = this.changeResults.size + this.limitFailures.size === 0;
    if (!name || isNamespacePlanned || isEmpty) return [];
    const set = new AppliedSet(name, this.settings);
    const members = [...this.changeResults.values()].flatMap(({ member }) => member ?? []);
    try {
      this.markAdopted(await set.record(members));
      // An item that a dry run could not evaluate has no member, and must not appear as surplus.
      const isComplete = this.changeResults
        .values()
        .every(({ member, outcome }) => member !== undefined || outcome !== 'applied');
      const failureCount = results.filter(({ error }) => error).length;
      if (!isComplete || this.fatalError || failureCount > this.limitFailures.size) return [];
      if (failureCount === 0) await set.reconcileSurplus(members, results);
      else
        this.appendLimitHint(
          formatLimitHint(set.listSurplus(members), [...this.limitFailures.values()]),
        );
    } catch (error) {
      this.fatalError ??= error;
    }
    return set.results;
  }

  private appendLimitHint(hint: string): void {
    for (const item of this.limitFailures.keys()) {
      const result = this.resultByItem.get(item) as ItemResult;
      this.resultByItem.set(item, { ...result, error: `${result.error}${hint}` });
    }
  }

  private markAdopted(addedKeys: Set<string>): void {
    for (const [item, { member }] of this.changeResults) {
      const result = this.resultByItem.get(item);
      if (result?.outcome === 'unchanged' && member && addedKeys.has(getMemberKey(member)))
        this.resultByItem.set(item, { ...result, outcome: 'updated', changes: ['set'] });
    }
  }

  private async readItems(source: string): Promise<Item[]> {
    let bytes: Buffer | undefined;
    try {
      bytes = await readInput(source);
      return parseItems(source, bytes);
    } catch (error) {
      if (!isItemError(error)) throw error;
      this.fileFailures.push({ source, outcome: 'failed', warnings: [], error: error.message });
      if (!bytes || mayContainPolicy(source, bytes, error)) this.failedPolicy ??= source;
      return [];
    }
  }

  private async readChanges(kind: Kind, items: Item[]): Promise<Step[][]> {
    if (this.fatalError) return [];
    const documents = items.map(({ document }) => document);
    const reader = loadReader(kind, documents, this.settings, [...this.resultByItem.values()]);
    const readStep = async (item: Item): Promise<Step[]> => {
      if (this.fatalError) return [];
      try {
        return [{ item, change: await (await reader)(item.document), isLast: false }];
      } catch (error) {
        this.recordFailure(item, error);
        return [];
      }
    };
    return toBatches((await pMap(items, readStep, { concurrency: CONCURRENCY })).flat());
  }

  private async runStep({ item, change, isLast }: Step): Promise<void> {
    const { kind, source } = item;
    const skipReason = this.getSkipReason(kind, change);
    if (skipReason) {
      const skipped = { outcome: 'skipped', error: skipReason } as const;
      this.resultByItem.set(item, { source, kind, id: change.id, warnings: [], ...skipped });
      return;
    }
    try {
      const key = `${kind} ${change.subject} ${change.key}`;
      const previousSource = this.sourceByKey.get(key);
      if (previousSource)
        throw new OperatorError(
          `This item would overwrite the same ${kind} from ${previousSource}.`,
        );
      this.sourceByKey.set(key, source);

      const result = await change.run(isLast);
      const { outcome, changes, warnings, secret, member } = result;
      this.changeResults.set(item, result);
      this.resultByItem.set(item, {
        source,
        kind,
        namespace: member?.namespace,
        id: change.id,
        outcome,
        changes,
        warnings,
        secret,
      });
    } catch (error) {
      this.recordFailure(item, error, change);
    }
  }

  private getSkipReason(kind: Kind, { subject, isRestricting }: Change): string | undefined {
    if (!PUBLISHING_KINDS.includes(kind)) return undefined;
    if (this.failedPolicy)
      return `${this.failedPolicy} failed, and may contain a namespace, rule or signer that applies to agents.`;
    const restrictionSource = isRestricting ? undefined : this.failedRestrictions.get(subject);
    return restrictionSource && `${restrictionSource} failed, and restricts the same agent.`;
  }

  private recordFailure(item: Item, error: unknown, change?: Change): void {
    if (!isItemError(error)) {
      this.fatalError ??= error;
      return;
    }
    const { kind, source } = item;
    const failure = { outcome: 'failed', error: error.message } as const;
    this.resultByItem.set(item, { source, kind, id: change?.id, warnings: [], ...failure });
    if (POLICY_KINDS.includes(kind)) this.failedPolicy ??= source;
    const isLimitError = error instanceof RollcallError && error.code === 'limit_reached';
    if (isLimitError && kind === 'agent' && change) this.limitFailures.set(item, change);
    if (change?.isRestricting) this.failedRestrictions.set(change.subject, source);
  }
}

/**
 * Returns each subject's first step, then its middle steps, then its last. The first creates the
 * agent, and is a restricting one if there is any. The last observes the final state.
 */
function toBatches(steps: Step[]): Step[][] {
  const getRank = ({ change }: Step): number => (change.isRestricting ? 0 : 1);
  const sorted = steps.toSorted((a, b) => getRank(a) - getRank(b));
  const groups = [...Map.groupBy(sorted, ({ change }) => change.subject).values()].map((group) =>
    group.map((step, index) => ({ ...step, isLast: index === group.length - 1 })),
  );
  return [
    groups.flatMap((group) => group.slice(0, 1)),
    groups.flatMap((group) => group.slice(1, -1)),
    groups.flatMap((group) => group.slice(1).slice(-1)),
  ];
}
