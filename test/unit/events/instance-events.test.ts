import { deepStrictEqual } from 'node:assert';
import * as fc from 'fast-check';
import { Range } from 'semver';
import {
  applyInstanceEvent,
  type InstanceEvent,
} from '../../../clients/typescript/src/instance-events.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../../src/domain/agents/access.js';
import { STATUSES, withAgent, type AgentState } from '../../../src/domain/agents/agent.js';
import { buildTransitionFrames, type WatchView } from '../../../src/events/stream/frames.js';
import { reconstructTransitions } from '../../../src/events/stream/replay.js';
import type { Change } from '../../../src/platform/change-log/change.js';
import type { Settings } from '../../../src/platform/config/settings.js';
import { applyEdits } from '../../../src/registry/agent-edits.js';
import type { AgentChangeEvent } from '../../../src/registry/agent-registry.js';
import { buildAgentView, type AgentView } from '../../../src/registry/agent-view.js';
import { EntrySerialiser } from '../../../src/registry/entry-serialiser.js';
import type { Entry } from '../../../src/registry/entry.js';
import { matchAgent, type Filter } from '../../../src/registry/match.js';
import { updateAgentView } from '../../../src/registry/view-update.js';
import { anyFleetLog, registerInstance } from '../../support/fleet-history.js';

const serialiser = new EntrySerialiser({
  publicUrl: 'https://rollcall.example.com',
  memory: { entryCacheBytes: 1 << 20 },
} as Settings);

const FILTERS: Filter[] = [
  {},
  { statuses: STATUSES },
  { statuses: ['healthy'] },
  { statuses: ['draining', 'unhealthy', 'offline'] },
  { capabilities: ['all'] },
  { capabilities: ['v2'] },
  // Version 1.0.0 has it as a skill, and a lease can add it to the others with a worse rank.
  { capabilities: ['v1'] },
  { labels: [{ name: 'zone', value: 'a' }] },
  { version: new Range('>=2') },
  { trusts: ['unsigned'], owners: ['team'] },
];

function buildWatchView(filter: Filter): WatchView {
  return { viewer: ANONYMOUS_INTERNAL_VIEWER, filter, granularity: 'instance', viewHash: 'hash' };
}

function listFrames(transition: AgentChangeEvent, view: WatchView) {
  const text = buildTransitionFrames(transition, view, serialiser) ?? '';
  return [...text.matchAll(/(id: .*\n)?event: (.*)\ndata: (.*)\n\n/g)].map(
    ([, id, name, json = '']) => ({ id, name, data: JSON.parse(json) as unknown }),
  );
}

function applyFrame(
  entry: Entry | undefined,
  { name, data }: { name?: string; data: unknown },
): Entry | undefined {
  if (name === 'put') return data as Entry;
  if (name === 'remove') return undefined;
  return applyInstanceEvent(entry as Entry, data as InstanceEvent<Entry>);
}

/** The agent's entry in `GET /agents`. */
function getListedEntry(agentView: AgentView | undefined, { viewer, filter }: WatchView) {
  const match = agentView && matchAgent(buildAgentView(agentView.state), viewer, filter);
  return match && (JSON.parse(serialiser.getEntryJson(match)) as Entry);
}

function applyLog(log: Change[]): AgentChangeEvent[] {
  let view: AgentView | undefined;
  return log.map((change) => {
    const before = view;
    const update = updateAgentView(before, applyEdits(before?.state, change.edits));
    view = update.after;
    return { before, ...update, change };
  });
}

function replayLog(log: Change[]): AgentChangeEvent[] {
  return [...reconstructTransitions(log, () => undefined)].reverse();
}

describe('granularity=instance', () => {
  it.each([
    ['live', applyLog],
    ['replayed', replayLog],
  ])(
    '%s events give the listed entry, even if some arrive twice',
    async (_name, getTransitions) => {
      const names = new Set<string | undefined>();
      await fc.assert(
        fc.property(anyFleetLog, fc.nat(), (log, cutoff) => {
          const transitions = getTransitions(log);
          for (const view of FILTERS.map(buildWatchView)) {
            let entry: Entry | undefined;
            for (const transition of transitions) {
              const frames = listFrames(transition, view);
              const beforeDisconnect = frames.slice(0, cutoff % frames.length);
              entry = [...beforeDisconnect, ...frames].reduce(applyFrame, entry);
              deepStrictEqual(entry, getListedEntry(transition.after, view));
              deepStrictEqual(
                frames.filter(({ id }) => id),
                frames.slice(-1),
              );
              for (const { name } of frames) names.add(name);
            }
          }
        }),
        { seed: 18, numRuns: 20 },
      );
      expect(names).toEqual(new Set(['put', 'remove', 'instance_put', 'instance_remove']));
    },
  );

  it('sends the weights of a split agent once for each version', () => {
    const register = (state: AgentState | undefined, index: number): AgentState =>
      registerInstance(state, index, { probe: 'assume' }, { cardIndex: index % 2 });
    let state = withAgent(register(undefined, 0), { trafficSplit: { '1.0.0': 50, '2.0.0': 50 } });
    for (let index = 1; index < 100; index++) state = register(state, index);
    const before = buildAgentView(state);
    const update = updateAgentView(before, register(state, 100));
    const change = { seq: 1, stamp: 'stamp' } as Change;

    const frames = listFrames({ before, ...update, change }, buildWatchView({}));

    expect(frames).toMatchObject([
      {
        name: 'instance_put',
        data: {
          instance: { id: 'i100', weight: 46 },
          weights: [
            { version: '1.0.0', weight: 46 },
            { version: '2.0.0', weight: 47 },
          ],
        },
      },
    ]);
  });
});
