import { useLayoutEffect, useState } from 'preact/hooks';

/** An observable value outside the component tree. */
export class Store<T> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

/** Rerenders when the value of `store`, or the result of `select`, changes. */
export function useStore<T>(store: Store<T>): T;
export function useStore<T, Part>(store: Store<T>, select: (value: T) => Part): Part;
export function useStore<T>(store: Store<T>, select = (value: T): unknown => value): unknown {
  const [, rerender] = useState({});
  const selected = select(store.value);
  useLayoutEffect(() =>
    store.subscribe(() => {
      if (select(store.value) !== selected) rerender({});
    }),
  );
  return selected;
}
