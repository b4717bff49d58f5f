import { addToCounter } from '../../common/counters.js';

/** What one state adds to each named counter, such as its owner's agent count. */
export type Usage = readonly (readonly [counter: string, amount: number])[];

/** An upper bound on a counter. A uniqueness constraint is a counter for each key, with a `max` of 1. */
export interface Limit {
  counter: string;
  max: number;
  /** `total` is the counter's value without the command, which would add `increase`. */
  createError(total: number, increase: number): Error;
}

/** The sum of the usage of all the states of a collection. */
export class UsageLedger<State = unknown> {
  private readonly totals = new Map<string, number>();

  constructor(
    private readonly meter: {
      getUsage(state: State): Usage;
      /**
       * The maximum amount that an ordinary change adds to `counter`. The writer assumes this
       * amount for each change that it has not yet applied, and flags a larger change in the log.
       */
      getMaxStep?(counter: string): number;
    },
  ) {}

  getTotal(counter: string): number {
    return this.totals.get(counter) ?? 0;
  }

  getTotals(): ReadonlyMap<string, number> {
    return this.totals;
  }

  getMaxStep(counter: string): number {
    return this.meter.getMaxStep?.(counter) ?? 1;
  }

  /** By counter: the usage of `after` minus that of `before`. Unchanged counters are omitted. */
  getDeltas(before: State | undefined, after: State | undefined): Map<string, number> {
    const deltas = new Map(after === undefined ? [] : this.meter.getUsage(after));
    if (before !== undefined)
      for (const [counter, amount] of this.meter.getUsage(before))
        addToCounter(deltas, counter, -amount);
    return deltas;
  }

  replace(before: State | undefined, after: State | undefined): void {
    for (const [counter, delta] of this.getDeltas(before, after))
      addToCounter(this.totals, counter, delta);
  }

  reset(states: Iterable<State>): void {
    this.totals.clear();
    for (const state of states) this.replace(undefined, state);
  }
}
