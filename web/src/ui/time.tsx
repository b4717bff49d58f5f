import type { VNode } from 'preact';
import { formatDate, formatDuration } from '../format.js';
import { Store, useStore } from '../store.js';

const TICK_MS = 1000;

export const clock = new Store(Date.now());
setInterval(() => clock.set(Date.now()), TICK_MS);

/** The time elapsed since `at`, updated every second. */
export function RelativeTime({
  at,
  suffix = ' ago',
}: {
  at: string | number;
  suffix?: string;
}): VNode {
  const date = new Date(at);
  const elapsed = useStore(clock, (now) => formatDuration(now - date.getTime()));
  return (
    <time dateTime={date.toISOString()} title={formatDate(at)}>
      {suffix && elapsed === formatDuration(0) ? 'just now' : elapsed + suffix}
    </time>
  );
}
