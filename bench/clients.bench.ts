import assert from 'node:assert/strict';
import { AgentPool } from '../clients/typescript/src/a2a/index.js';
import { find, pick, Rollcall } from '../clients/typescript/src/index.js';
import { buildCard, buildSkill } from '../test/support/cards.js';
import { PYTHON } from '../test/support/clients-python.js';
import { Child } from '../test/support/processes.js';
import { ADMIN_SECRET } from '../test/support/rollcall.js';
import { withEnvironment } from './support/environment.js';
import { AGENTS_PER_CAPABILITY, getCapabilityName, sendRequests } from './support/fleet.js';
import { getMedian } from './support/report.js';
import { measureDurationMs } from './support/timing.js';

const FLEET_SIZE = 10_000;
const MIN_RUN_COUNT = 3;
const MAX_RUN_COUNT = 200;
const MEASURE_MS = 400;

/** support/client_timings.py has the same operations. */
const LABELS = {
  findCapability: 'find, 10 matches',
  findWithoutClient: '  as a module function',
  getAgent: 'getAgent',
  findAll: 'find, every agent',
  loadView: 'view of every agent: first snapshot',
  readView: '  agents()',
  pick: '  pick',
  callPool: '  AgentPool.call, without a request',
};
type Operation = keyof typeof LABELS;

/** Needs the Python client with its extra `a2a`, in `python3` or TEST_CLIENTS_PYTHON. */
export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall }) => {
    const env = { ROLLCALL_URL: rollcall.url, ROLLCALL_ADMIN_SECRET: ADMIN_SECRET };
    Object.assign(process.env, env);
    // The first group is the providers of capability-0.
    const groups = Map.groupBy(
      Array(FLEET_SIZE).keys(),
      (index) => index % (FLEET_SIZE / AGENTS_PER_CAPABILITY) === 0,
    );
    let agentCount = 0;
    for (const indexes of groups.values()) {
      const bodies = indexes.map((index) => buildRegistration(index));
      await sendRequests(rollcall.admin, 'POST', '/agents', bodies);
      agentCount += indexes.length;
      const timings = [await timeTypeScript(agentCount), await timePython(agentCount, env)];
      printRow(`${agentCount} agents, median ms`, ['TypeScript', 'Python']);
      for (const [name, label] of Object.entries(LABELS)) {
        const cells = timings.map((timing) => Number(timing[name]?.toPrecision(2)));
        printRow(label, cells);
      }
    }
  });
}

/** The card is small, to shorten the setup. No timed response includes it. */
function buildRegistration(index: number): object {
  const capability = getCapabilityName(index % (FLEET_SIZE / AGENTS_PER_CAPABILITY));
  const skills = [buildSkill(capability, { tags: ['everyone', `topic-${index % 211}`] })];
  const url = `https://agent-${index}.example.com/`;
  return { card: buildCard(`Agent ${index}`, { url, skills }), probe: 'none', ttl: 86_400 };
}

async function timeTypeScript(agentCount: number): Promise<Record<string, number>> {
  const client = new Rollcall();
  const view = client.view();
  const pool = new AgentPool(view);
  const assertCount = async (agents: Promise<unknown[]>, expected: number): Promise<void> =>
    assert.equal((await agents).length, expected);
  try {
    const agents = await view.agents();
    const operations: Record<Operation, () => Promise<unknown>> = {
      findCapability: () => assertCount(client.find('capability-0'), AGENTS_PER_CAPABILITY),
      findWithoutClient: () => assertCount(find('capability-0'), AGENTS_PER_CAPABILITY),
      getAgent: () => client.getAgent('agent-0'),
      findAll: () => assertCount(client.find(), agentCount),
      loadView() {
        const newView = client.view();
        return assertCount(newView.agents(), agentCount).finally(() => newView.close());
      },
      readView: () => assertCount(view.agents(), agentCount),
      pick: () => Promise.resolve(assert(pick(agents))),
      callPool: () => pool.call(() => Promise.resolve()),
    };
    const timings: Record<string, number> = {};
    for (const [name, operation] of Object.entries(operations))
      timings[name] = await measureMedianMs(operation);
    return timings;
  } finally {
    view.close();
  }
}

async function timePython(
  agentCount: number,
  env: Record<string, string>,
): Promise<Record<string, number>> {
  const args = ['bench/support/client_timings.py', String(agentCount)];
  const { code, stdout, stderr } = await new Child(PYTHON, args, env).result();
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout) as Record<string, number>;
}

async function measureMedianMs(operation: () => Promise<unknown>): Promise<number> {
  const durationsMs: number[] = [];
  const deadline = performance.now() + MEASURE_MS;
  while (
    durationsMs.length < MIN_RUN_COUNT ||
    (durationsMs.length < MAX_RUN_COUNT && performance.now() < deadline)
  )
    durationsMs.push(await measureDurationMs(operation));
  return getMedian(durationsMs);
}

function printRow(label: string, cells: (string | number)[]): void {
  console.log(label.padEnd(44) + cells.map((cell) => String(cell).padStart(12)).join(''));
}
