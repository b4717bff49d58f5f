import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { fleet } from '../fleet/fleet.js';
import { formatCount, formatPlural } from '../format.js';
import { Link, useRoute } from '../router.js';
import { useStore } from '../store.js';
import { Badge, STATUS_TONES } from '../ui/badges.js';
import { SearchBox } from '../ui/forms.js';
import { Icon } from '../ui/icon.js';
import { Empty, PageHeader, Skeleton } from '../ui/page.js';
import { VirtualTable, type Column } from '../ui/table.js';
import { Tiles, type Tile } from '../ui/tile.js';
import { computeCoverage, type Coverage, type Level } from './coverage.js';

const ROW_HEIGHT = 46;
const MAX_PROVIDERS = 3;

const STYLE_BY_LEVEL: Record<Level, Pick<Tile, 'label' | 'icon' | 'tone'>> = {
  none: { label: 'No provider', icon: 'unhealthy', tone: 'bad' },
  one: { label: 'Only one', icon: 'warning', tone: 'warn' },
  several: { label: 'Covered', icon: 'healthy', tone: 'good' },
};

const COLUMNS: Column<Coverage>[] = [
  {
    title: 'Capability',
    cell: ({ name }) => (
      <Link to={`?capability=${name}`} class="line strong">
        {name}
      </Link>
    ),
  },
  {
    title: 'Coverage',
    class: 'col-coverage',
    cell: ({ level }) => <Badge {...STYLE_BY_LEVEL[level]}>{STYLE_BY_LEVEL[level].label}</Badge>,
  },
  {
    title: 'Healthy',
    class: 'col-count',
    cell: ({ healthy, others }) =>
      `${formatCount(healthy.length)} of ${formatCount(healthy.length + others.length)}`,
  },
  {
    title: 'Providers',
    class: 'col-providers from-medium',
    cell: (coverage) => <Providers {...coverage} />,
  },
];

export function CapabilitiesPage(): VNode {
  const { agents, isComplete } = useStore(fleet);
  // A partial snapshot would understate the coverage.
  const coverages = useMemo(
    () => (isComplete ? computeCoverage(agents.values()) : []),
    [agents, isComplete],
  );
  const { query } = useRoute();
  const words =
    query
      .get('q')
      ?.toLowerCase()
      .split(/[\s_.]+/) ?? [];
  const levels = query.get('coverage')?.split(',');
  const visible = coverages.filter(
    ({ name, level }) =>
      (levels?.includes(level) ?? true) && words.every((word) => name.includes(word)),
  );
  const tiles = Object.entries(STYLE_BY_LEVEL).map(([value, style]) => ({
    ...style,
    value,
    count: coverages.filter(({ level }) => level === value).length,
  }));

  return (
    <>
      <PageHeader
        title="Capabilities"
        lead="What the fleet can do right now, and how many healthy agents stand behind each."
      />
      <div class="summary">
        <Tiles title="By coverage" parameter="coverage" tiles={tiles} />
      </div>
      <section class="panel" aria-label="Capabilities">
        <div class="toolbar">
          <SearchBox label="Search capabilities" />
          <span class="muted total">
            {formatPlural(visible.length, 'capability', 'capabilities')}
          </span>
        </div>
        {visible.length > 0 ? (
          <VirtualTable
            label="Capabilities"
            columns={COLUMNS}
            rows={visible}
            rowHeight={ROW_HEIGHT}
            getKey={({ name }) => name}
            getClass={({ level }) => (level === 'none' ? 'flagged bad' : '')}
          />
        ) : isComplete ? (
          <Empty
            icon="capabilities"
            title={coverages.length > 0 ? 'No capability matches' : 'No capabilities yet'}
          >
            <p>A capability is the id, the name or a tag of a skill on an agent's card.</p>
          </Empty>
        ) : (
          <Skeleton />
        )}
      </section>
    </>
  );
}

function Providers({ healthy, others }: Coverage): VNode {
  const omittedCount = healthy.length + others.length - MAX_PROVIDERS;
  const visible = [healthy, others]
    .flatMap((agents) => agents.slice(0, MAX_PROVIDERS))
    .slice(0, MAX_PROVIDERS);
  return (
    <span class="one-row">
      {visible.map(({ id, status }) => (
        <Link key={id} to={`agents/${id}`} class={`chip ${STATUS_TONES[status]}`}>
          <Icon name={status} />
          {id}
          <span class="unseen">, {status}</span>
        </Link>
      ))}
      {omittedCount > 0 && <span class="muted small">+{formatCount(omittedCount)}</span>}
    </span>
  );
}
