const MAX_ENTRIES = 1024;

/**
 * Memoises `compute` by the identity of its argument. The cache is cleared after `MAX_ENTRIES`
 * misses, so long-lived arguments cost no memory.
 */
export function memoizeRecent<Key extends object, Value>(
  compute: (key: Key) => Value,
): (key: Key) => Value {
  let cache = new WeakMap<Key, Value>();
  let missCount = 0;
  return (key) => {
    let value = cache.get(key);
    if (value !== undefined) return value;
    if (++missCount % MAX_ENTRIES === 0) cache = new WeakMap();
    cache.set(key, (value = compute(key)));
    return value;
  };
}
