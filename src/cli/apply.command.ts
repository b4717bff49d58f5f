import { Command, InvalidArgumentError } from 'commander';
import type { ItemResult } from './apply/change.js';
import { EXIT, reportFailure } from './exit.js';
import {
  toRegistrationOptions,
  withRegistrationOptions,
  type RegistrationFlags,
} from './options.js';
import {
  createJsonOption,
  printDiagnostic,
  printWarnings,
  printOutput,
  formatTable,
  type OutputOptions,
} from './output.js';
import { getClient } from './registry.js';

type ApplyOptions = RegistrationFlags &
  OutputOptions & {
    file: string[];
    dryRun?: boolean;
    set?: string;
    prune?: boolean;
    check?: boolean;
  };

const DRIFT_OUTCOMES: ItemResult['outcome'][] = [
  'created',
  'updated',
  'overridden',
  'surplus',
  'pruned',
];
const SET_NAME = /^[A-Za-z0-9][\w.:@-]{0,99}$/;

export function applyCommand(): Command {
  const command = new Command('apply')
    .description('make the registry match the agents, rules and other resources in files')
    .requiredOption(
      '-f, --file <paths...>',
      'cards, catalogues or directories; - is standard input',
    )
    .option('--dry-run', 'say what would change, and change nothing')
    .option('--set <name>', 'record the items as the members of this set', parseSetName)
    .option('--prune', 'remove the members of the set that the files no longer have')
    .option('--check', 'change nothing, and exit with 5 if the registry differs from the files');
  return withRegistrationOptions(command).addOption(createJsonOption()).action(runApply);
}

function parseSetName(name: string): string {
  if (SET_NAME.test(name)) return name;
  throw new InvalidArgumentError('Expected up to 100 letters, digits and . _ - : @.');
}

async function runApply(options: ApplyOptions, command: Command): Promise<void> {
  const { file, dryRun: isDryRun = false, set, prune, check = false, json, ...flags } = options;
  if (prune && !set) command.error("error: option '--prune' requires '--set <name>'");
  const dryRun = isDryRun || check;
  const { namespace } = getClient();
  const { applyFiles } = await import('./apply/apply.js');
  const registration = toRegistrationOptions(flags);
  const { results, fatalError } = await applyFiles(file, {
    dryRun,
    set,
    prune,
    namespace,
    registration,
  });
  // Partial results are printed too, because they may contain a secret that is shown only once.
  if (!fatalError || results.length > 0) printResults(results, { json, dryRun });
  if (fatalError) {
    if (!dryRun) printDiagnostic('The run was aborted. It is safe to apply the same files again.');
    process.exitCode = reportFailure(fatalError);
  } else if (results.some(({ outcome, error }) => error && !(check && outcome === 'surplus'))) {
    if (prune && !json && !results.some(({ outcome }) => outcome === 'pruned'))
      printDiagnostic('Nothing was pruned, because of these failures.');
    process.exitCode = EXIT.failed;
  } else if (check && results.some(({ outcome }) => DRIFT_OUTCOMES.includes(outcome))) {
    process.exitCode = EXIT.drift;
  }
}

function printResults(
  results: ItemResult[],
  { json, dryRun }: OutputOptions & { dryRun: boolean },
): void {
  printOutput({ json }, results, () =>
    formatTable(results, {
      KIND: ({ kind }) => kind,
      ...(results.some(({ namespace = 'default' }) => namespace !== 'default') && {
        NAMESPACE: ({ namespace }) => namespace,
      }),
      ID: ({ id }) => id,
      RESULT: ({ outcome }) => outcome,
      SOURCE: ({ source }) => source,
      ...(results.some(({ changes }) => changes?.length) && {
        CHANGES: ({ changes }) => changes?.join(','),
      }),
      ...(results.some(({ secret }) => secret) && { 'SECRET, SHOWN ONCE': ({ secret }) => secret }),
    }),
  );
  if (!json) {
    for (const { source, warnings } of results) printWarnings(source, warnings);
    for (const { source, outcome, error } of results) {
      if (error && outcome !== 'skipped') printDiagnostic(`error: ${source}: ${error}`);
    }
    const skipped = results.filter(({ outcome }) => outcome === 'skipped');
    for (const [reason, { length }] of Map.groupBy(skipped, ({ error }) => error)) {
      printDiagnostic(`error: skipped ${length} item(s): ${reason}`);
    }
    if (results.some(({ outcome }) => outcome === 'surplus'))
      printDiagnostic('--prune would remove the surplus members.');
    printDiagnostic(
      `${summariseResults(results)}.${dryRun ? ' This was a dry run: nothing has changed.' : ''}`,
    );
  }
}

function summariseResults(results: ItemResult[]): string {
  const counts = new Map<string, number>();
  for (const { outcome } of results) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  return [...counts].map(([outcome, count]) => `${count} ${outcome}`).join(', ');
}
