/** Deletes `key` when its total reaches 0, so that `counters` does not grow without bound. */
export function addToCounter<Key>(counters: Map<Key, number>, key: Key, amount: number): void {
  const total = (counters.get(key) ?? 0) + amount;
  if (total === 0) counters.delete(key);
  else counters.set(key, total);
}
