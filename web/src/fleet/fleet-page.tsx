import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Entry } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { usePermissions } from '../auth/session.js';
import { capitalise, formatCount, formatPlural } from '../format.js';
import { Link, useRoute } from '../router.js';
import { useStore } from '../store.js';
import { STATUS_TONES, TRUST_TONES, type Tone } from '../ui/badges.js';
import { Code } from '../ui/code.js';
import { QueryChip, QuerySelect, SearchBox } from '../ui/forms.js';
import { Icon, type IconName } from '../ui/icon.js';
import { Empty, Notice, PageHeader, Skeleton } from '../ui/page.js';
import { Tiles, type Tile } from '../ui/tile.js';
import { clock } from '../ui/time.js';
import { useThrottled } from '../ui/use-throttled.js';
import { FleetTable } from './fleet-table.js';
import { fleet } from './fleet.js';
import { sortBySeverity, createSearchPredicate, createFilterPredicate } from './selection.js';

const TYPING_THROTTLE_MS = 300;

export function FleetPage(): VNode {
  const { agents, isComplete } = useStore(fleet);
  const minute = useStore(clock, (now) => Math.floor(now / 60_000));
  const sortedAgents = useMemo(() => sortBySeverity(agents.values(), Date.now()), [agents, minute]);
  const owners = useMemo(
    () => [...new Set(sortedAgents.map(({ owner }) => owner))].sort(),
    [sortedAgents],
  );
  const { visibleAgents, isByRelevance } = useSelection(sortedAgents, agents);
  const { hasScope } = usePermissions();

  return (
    <>
      <PageHeader
        title="Fleet"
        lead="Every agent that you may see, with the latest failures first."
      >
        {hasScope('agents:write') && (
          <Link to="register" class="button primary">
            <Icon name="add" />
            Register an agent
          </Link>
        )}
      </PageHeader>
      <div class="summary">
        <Tiles
          title="By status"
          parameter="status"
          tiles={buildCountTiles(sortedAgents, STATUS_TONES, ({ status }) => status)}
        />
        <Tiles
          title="By trust"
          parameter="trust"
          tiles={buildCountTiles(sortedAgents, TRUST_TONES, ({ trust }) => trust)}
        />
      </div>
      <section class="panel" aria-label="Agents">
        <div class="toolbar">
          <SearchBox label="Search by name, capability, URL or label" />
          <QuerySelect name="owner" emptyLabel="All owners" options={owners} />
          <QueryChip name="capability" />
          <span class="muted total">
            {visibleAgents.length < sortedAgents.length &&
              `${formatCount(visibleAgents.length)} of `}
            {formatPlural(sortedAgents.length, 'agent')}
            {!isComplete && ' so far'}
          </span>
        </div>
        {isByRelevance && (
          <Notice tone="info">No agent has all of these words. These are the closest.</Notice>
        )}
        {visibleAgents.length > 0 ? (
          <FleetTable agents={visibleAgents} />
        ) : !isComplete ? (
          <Skeleton />
        ) : sortedAgents.length > 0 ? (
          <NoMatch />
        ) : (
          <NoAgents />
        )}
      </section>
    </>
  );
}

/** Filters locally, and falls back to the registry's search if no agent matches. */
function useSelection(
  sortedAgents: Entry[],
  agentsById: ReadonlyMap<string, Entry>,
): { visibleAgents: Entry[]; isByRelevance: boolean } {
  const { query } = useRoute();
  const search = query.get('q')?.trim() ?? '';
  const localMatches = useMemo(
    () => sortedAgents.filter(createFilterPredicate(query)).filter(createSearchPredicate(search)),
    [sortedAgents, query],
  );
  const remoteSearch = useThrottled(localMatches.length === 0 ? search : '', TYPING_THROTTLE_MS);
  const { data } = useResource<{ agents: Entry[] }>(
    remoteSearch ? `agents?q=${encodeURIComponent(remoteSearch)}` : undefined,
  );
  if (localMatches.length > 0 || !data || remoteSearch !== search)
    return { visibleAgents: localMatches, isByRelevance: false };
  const visibleAgents = data.agents
    .flatMap(({ id }) => agentsById.get(id) ?? [])
    .filter(createFilterPredicate(query));
  return { visibleAgents, isByRelevance: visibleAgents.length > 0 };
}

function buildCountTiles<Value extends IconName>(
  agents: Entry[],
  tones: Record<Value, Tone>,
  getValue: (agent: Entry) => Value,
): Tile[] {
  const counts = new Map<Value, number>();
  for (const value of agents.map(getValue)) counts.set(value, (counts.get(value) ?? 0) + 1);
  return (Object.keys(tones) as Value[]).map((value) => ({
    value,
    label: capitalise(value),
    icon: value,
    tone: tones[value],
    count: counts.get(value) ?? 0,
  }));
}

function NoMatch(): VNode {
  return (
    <Empty icon="search" title="No agent matches">
      <Link to="" class="button">
        Clear the filters
      </Link>
    </Empty>
  );
}

function NoAgents(): VNode {
  return (
    <Empty icon="fleet" title="No agents yet">
      <p>
        An agent appears here as soon as it registers. To try one, run this in a clone of Rollcall.
      </p>
      <Code label="Start the example agent" text="npm run example" />
    </Empty>
  );
}
