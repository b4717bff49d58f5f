import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { MAX_SKILLS } from '../src/domain/cards/limits.js';
import { buildCard, buildSkill } from '../test/support/cards.js';
import { runCliCommand } from '../test/support/exports.js';
import { spawnCli } from '../test/support/processes.js';
import type { Rollcall } from '../test/support/rollcall.js';
import { getCapabilityName, buildFleetRegistration } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { withEnvironment } from './support/environment.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
/** `cards` or `fleet`. By default, both. */
const PART = process.env.BENCH_PART;
const RUN_COUNT = 5;
const APPLY_COMMAND = 'apply --probe assume -f';

/**
 * Measures commands from start to exit. The `backup` benchmark covers `export` and `import` of a
 * fleet.
 */
export async function run(): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), 'rollcall-bench-'));
  try {
    if (PART !== 'fleet')
      await withEnvironment(({ rollcall }) => measureCards(rollcall, directory));
    if (PART !== 'cards')
      await withEnvironment(({ rollcall }) => measureFleet(rollcall, directory));
  } finally {
    await rm(directory, { recursive: true });
  }
}

async function measureCards(rollcall: Rollcall, directory: string): Promise<void> {
  const key = join(directory, 'key');
  await runCliCommand(['card', 'keygen', '--out', key], {});
  await measureCommands(rollcall, 'no card', {
    '--help': '--help',
    token: 'token',
    clients: 'clients',
    signers: 'signers',
    approve: 'approve',
  });

  const cards = {
    usual: buildFleetRegistration(1, AGENT_COUNT).card as object,
    largest: buildLargestCard(),
  };
  for (const [id, value] of Object.entries(cards)) {
    const path = join(directory, id);
    const text = JSON.stringify(value);
    await writeFile(`${path}.json`, text);
    await writeFile(`${path}.yaml`, stringify(value));
    const sizeLabel = `a card of ${Math.round(text.length / 1024)} KiB`;
    await measureCommands(rollcall, sizeLabel, {
      'card check': `card check ${path}.json --previous ${path}.json`,
      'card check, as YAML': `card check ${path}.yaml`,
      'card sign': `card sign ${path}.json --key ${key}.private.json --out ${path}.signed`,
      'card verify': `card verify ${path}.signed --jwks ${key}.jwks.json`,
      apply: `${APPLY_COMMAND} ${path}.json --id ${id}`,
      show: `show ${id}`,
      'show --card': `show ${id} --card`,
      find: `find ${getCapabilityName(1)}`,
      search: 'search report on each step',
      capabilities: 'capabilities',
      drain: `drain ${id} --undo`,
      suspend: `suspend ${id} --undo`,
      export: `export ${path}.gz --force`,
    });
    const announce = (): Promise<void> =>
      runUntilOutput(`announce ${path}.json --probe none --id ${id}`, rollcall);
    printResult(
      `${sizeLabel}: announce, until it is registered`,
      await measureMedianMs(announce),
      'ms',
    );
    const restore = (): Promise<unknown> =>
      runCliCommand(['import', `${path}.gz`, '--replace'], { ROLLCALL_DATA_DIR: path });
    printResult(
      `${sizeLabel}: import into an embedded database`,
      await measureMedianMs(restore, 3),
      'ms',
    );
  }
}

async function measureFleet(rollcall: Rollcall, directory: string): Promise<void> {
  const file = join(directory, 'fleet.json');
  const agents = Array.from(
    { length: AGENT_COUNT },
    (_, index) => buildFleetRegistration(index, AGENT_COUNT).card,
  );
  await writeFile(file, JSON.stringify({ agents }));
  const sizeLabel = `${AGENT_COUNT} agents`;
  const apply = `${APPLY_COMMAND} ${file}`;
  await measureCommands(
    rollcall,
    sizeLabel,
    { 'apply, all new': apply, 'apply, all unchanged': apply },
    1,
  );
  await measureCommands(rollcall, sizeLabel, {
    list: 'list',
    'find, 10 results': `find ${getCapabilityName(7)}`,
    search: 'search report on each step',
    capabilities: 'capabilities',
  });
  const watch = (): Promise<void> => runUntilOutput('watch', rollcall);
  printResult(`${sizeLabel}: watch, until its snapshot`, await measureMedianMs(watch), 'ms');
}

/** Has `MAX_SKILLS` skills, and leaves just enough bytes below the size limit for a signature. */
function buildLargestCard(): object {
  const skills = Array.from({ length: MAX_SKILLS }, (_, index) =>
    buildSkill(getCapabilityName(index), {
      description: `Carries out task ${index} on request, and reports on each step. `.repeat(11),
      tags: Array.from({ length: 8 }, (_, tag) => `topic-${index}-${tag}`),
      examples: [`Please carry out task ${index}.`],
    }),
  );
  return buildCard('Largest', { skills });
}

/** `commandLines` are split at spaces, so no argument may contain one. */
async function measureCommands(
  { env }: Rollcall,
  sizeLabel: string,
  commandLines: Record<string, string>,
  runCount = RUN_COUNT,
): Promise<void> {
  for (const [name, commandLine] of Object.entries(commandLines))
    printResult(
      `${sizeLabel}: ${name}`,
      await measureMedianMs(() => runCliCommand(commandLine.split(' '), env), runCount),
      'ms',
    );
}

/** Runs a long-running command, and kills it at its first output. */
async function runUntilOutput(commandLine: string, { env }: Rollcall): Promise<void> {
  const child = spawnCli(commandLine.split(' '), env);
  child.process.stdout?.once('data', () => void child.kill());
  const { stdout, stderr } = await child.result();
  if (!stdout) throw new Error(stderr);
}

async function measureMedianMs(
  work: () => Promise<unknown>,
  runCount = RUN_COUNT,
): Promise<number> {
  const durationsMs: number[] = [];
  while (durationsMs.length < runCount) {
    const start = performance.now();
    await work();
    durationsMs.push(performance.now() - start);
  }
  return getMedian(durationsMs);
}
