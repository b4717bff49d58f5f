import type { VNode } from 'preact';
import { connection, type Connection } from '../fleet/fleet.js';
import { useStore } from '../store.js';
import type { Tone } from '../ui/badges.js';
import { Notice } from '../ui/page.js';
import { RelativeTime } from '../ui/time.js';

const STYLE_BY_STATE: Record<Connection['state'], [Tone, string]> = {
  connecting: ['plain', 'Connecting'],
  live: ['good', 'Live'],
  behind: ['warn', 'Stale'],
  lost: ['bad', 'Stale'],
  rejected: ['bad', 'No access'],
};

export function ConnectionIndicator(): VNode {
  const [tone, label] = STYLE_BY_STATE[useStore(connection, ({ state }) => state)];
  return <span class={`live ${tone}`}>{label}</span>;
}

export function StaleBanner(): VNode | null {
  const current = useStore(connection);
  if (current.state === 'rejected') return <Notice tone="bad">{current.reason}</Notice>;
  if (current.state !== 'lost' && current.state !== 'behind') return null;
  const cause =
    current.state === 'lost'
      ? 'Rollcall cannot be reached. This page keeps trying.'
      : 'Rollcall has lost its database, and answers from memory.';
  return (
    <div class="banner">
      <Notice tone="warn">
        {current.asOf && (
          <strong>
            This data is stale
            <span aria-live="off">
              , from <RelativeTime at={current.asOf} />
            </span>
            .{' '}
          </strong>
        )}
        {cause}
      </Notice>
    </div>
  );
}
