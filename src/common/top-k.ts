/**
 * Keeps the first `limit` items in `compare` order, in time linear in the number of items added.
 * With `getKey`, it keeps only the first item for each key.
 */
export class TopK<T> {
  /** An item that does not precede this one cannot be among the first `limit`. */
  threshold?: T;
  private candidates: T[] = [];

  constructor(
    private readonly limit: number,
    private readonly compare: (a: T, b: T) => number,
    private readonly getKey?: (item: T) => unknown,
  ) {}

  add(item: T): void {
    if (this.threshold !== undefined && this.compare(item, this.threshold) >= 0) return;
    if (this.candidates.push(item) < 2 * this.limit) return;
    this.candidates = this.toSorted();
    this.threshold = this.candidates[this.limit - 1];
  }

  toSorted(): T[] {
    const { getKey } = this;
    const sorted = this.candidates.sort(this.compare);
    if (!getKey) return sorted.slice(0, this.limit);
    const groups = Map.groupBy(sorted, getKey).values();
    return Array.from(groups.take(this.limit), ([first]) => first as T);
  }
}
