import type { VNode } from 'preact';

const RING = 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0';
const SHIELD = 'M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6z';

/** Each status and trust state has a distinct shape, so that colour is never the only indicator. */
const PATHS = {
  healthy: `${RING}M8.5 12.2l2.4 2.4 4.6-5`,
  unhealthy: `${RING}M9 9l6 6M15 9l-6 6`,
  unknown: `${RING}M9.7 9.7a2.4 2.4 0 1 1 2.3 3M12 16.3v.1`,
  draining: `${RING}M10 9v6M14 9v6`,
  offline: `${RING}M8 12h8`,
  verified: `${SHIELD}M9 12l2.2 2.2 4-4.4`,
  partial: `${SHIELD}M12 3v18`,
  untrusted: `${SHIELD}M12 8v4.5M12 15.8v.1`,
  unsigned: SHIELD,
  warning: 'M12 4l9 16H3zM12 10v4.5M12 17.2v.1',
  info: `${RING}M12 11v5.5M12 7.8v.1`,
  fleet: 'M4 4h16v6.5H4zM4 13.5h16V20H4zM7.5 7.25h.1M7.5 16.75h.1',
  capabilities: 'M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z',
  add: 'M12 5v14M5 12h14',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  history: `${RING}M12 7v5l3.5 2`,
  sliders: 'M4 7h9M19 7h1M4 17h1M11 17h9M16 4v6M8 14v6',
  book: 'M5 19V6a2 2 0 0 1 2-2h12v13H7a2 2 0 0 0 0 4h12',
  search: 'M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5L20 20',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  close: 'M6 6l12 12M18 6L6 18',
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  exit: 'M10 4H5v16h5M10 12h10M16 8l4 4-4 4',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
