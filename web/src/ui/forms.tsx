import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { toApiError, type ApiError } from '../api/http.js';
import { setQuery, useRoute } from '../router.js';
import { Icon } from './icon.js';

export interface Task {
  isRunning: boolean;
  error?: ApiError;
  run: (action: () => Promise<unknown>) => void;
}

/** Tracks the running state and the error of an asynchronous user action. */
export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, 'run'>>({ isRunning: false });
  const run = (action: () => Promise<unknown>): void => {
    setState({ isRunning: true });
    action().then(
      () => setState({ isRunning: false }),
      (error: unknown) => setState({ isRunning: false, error: toApiError(error) }),
    );
  };
  return { ...state, run };
}

/** `getField` returns the trimmed value of a form control. */
export function onSubmit(
  handle: (getField: (name: string) => string, data: FormData) => void,
): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    handle((name) => ((data.get(name) as string | null) ?? '').trim(), data);
  };
}

/** Edits the query parameter `q`. The slash key focuses it. */
export function SearchBox({ label }: { label: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).matches('input, textarea, select')) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  return (
    <div class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        value={useRoute().query.get('q') ?? ''}
        onInput={({ currentTarget }) => setQuery({ q: currentTarget.value })}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

/** Edits the query parameter `name`. `emptyLabel` labels the option that deletes it. */
export function QuerySelect({
  name,
  emptyLabel,
  options,
}: {
  name: string;
  emptyLabel: string;
  options: string[];
}): VNode {
  const value = useRoute().query.get(name) ?? '';
  return (
    <select
      aria-label={`Filter by ${name}`}
      value={value}
      onChange={({ currentTarget }) => setQuery({ [name]: currentTarget.value })}
    >
      <option value="">{emptyLabel}</option>
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

/** Shows the query parameter `name`, and deletes it on click. */
export function QueryChip({ name }: { name: string }): VNode | null {
  const value = useRoute().query.get(name);
  if (!value) return null;
  return (
    <button
      class="button applied"
      title="Remove this filter"
      onClick={() => setQuery({ [name]: '' })}
    >
      {name}: {value}
      <Icon name="close" />
    </button>
  );
}
