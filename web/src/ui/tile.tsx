import type { VNode } from 'preact';
import { formatCount } from '../format.js';
import { setQuery, useRoute } from '../router.js';
import type { Tone } from './badges.js';
import { Icon, type IconName } from './icon.js';

export interface Tile {
  value: string;
  label: string;
  icon: IconName;
  tone: Tone;
  count: number;
}

/** Counts that act as filters: each tile toggles its value in the query parameter `parameter`. */
export function Tiles({
  title,
  parameter,
  tiles,
}: {
  title: string;
  parameter: string;
  tiles: Tile[];
}): VNode {
  const selectedValues = useRoute().query.get(parameter)?.split(',') ?? [];
  const toggle = (value: string): void => {
    const next = selectedValues.includes(value)
      ? selectedValues.filter((selected) => selected !== value)
      : [...selectedValues, value];
    setQuery({ [parameter]: next.join(',') });
  };
  return (
    <section class="panel tiles" aria-label={title} style={{ flexGrow: tiles.length }}>
      <div class="tile-row">
        {tiles.map(({ value, label, icon, tone, count }) => (
          <button
            key={value}
            class={`tile ${tone} ${count === 0 ? 'none' : ''}`}
            aria-pressed={selectedValues.includes(value)}
            onClick={() => toggle(value)}
          >
            <span class="mark">
              <Icon name={icon} />
              {label}
            </span>{' '}
            <strong>{formatCount(count)}</strong>
          </button>
        ))}
      </div>
      <div class="shares" aria-hidden="true">
        {tiles.map(
          ({ value, tone, count }) =>
            count > 0 && <i key={value} class={tone} style={{ flexGrow: count }} />,
        )}
      </div>
    </section>
  );
}
