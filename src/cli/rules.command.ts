import { getAgentKey } from 'a2a-rollcall/client';
import type { Command } from 'commander';
import { OperatorError } from '../common/operator-error.js';
import type { RuleReport } from '../ingestion/admission/rules.schemas.js';
import { toQueryFlag } from './options.js';
import {
  formatTable,
  getNamespaceColumn,
  printDiagnostic,
  printOutput,
  type OutputOptions,
} from './output.js';
import { callApi, getClient, route } from './registry.js';
import {
  createResourceCommand,
  createSubcommand,
  formatResources,
  getNamespaceFlagColumn,
  replaceCleared,
  withNamespaceFlag,
  type Clearable,
  type NamespaceFlag,
  type Resource,
} from './resource-commands.js';

type RuleView = RuleReport['rule'];

interface RuleOptions extends OutputOptions, NamespaceFlag {
  owner?: Clearable<string[]>;
  capability?: Clearable<string[]>;
  signer?: Clearable<string[]>;
  host?: string[];
  scope?: string;
  dryRun?: boolean;
}

/** By rule type, the flag that sets a member with one value instead of a list. */
const SINGLE_VALUE_FLAGS = new Map<string, 'owner' | 'capability'>([
  ['reserve-capability', 'capability'],
  ['require-scope', 'capability'],
  ['confine-owner', 'owner'],
]);

const RULES: Resource<RuleView> = {
  collection: 'rules',
  idMember: 'name',
  getColumns: (rules) => ({
    NAME: ({ name }) => name,
    ...getNamespaceFlagColumn(rules),
    TYPE: ({ type }) => type,
    SETTINGS: formatSettings,
  }),
};

export function rulesCommand(): Command {
  const descriptions = { command: 'manage admission rules', delete: 'delete it' };
  return createResourceCommand(RULES, descriptions, [
    createSubcommand(RULES, 'show', 'show it, with the instances that violate it').action(
      async (name: string, options: OutputOptions) => printReport(options, await fetchReport(name)),
    ),
    withRuleOptions(
      createSubcommand(RULES, 'create', 'create one').requiredOption(
        '--type <type>',
        'require-verified, require-approval, reserve-capability, confine-owner or require-scope',
      ),
    ).action((name: string, options: RuleOptions & { type: string }) =>
      saveRule('POST', '/rules', { name, type: options.type }, options),
    ),
    withRuleOptions(createSubcommand(RULES, 'update', 'change the given settings only'))
      .option('--no-owner', 'remove its owners')
      .option('--no-capability', 'remove its capabilities')
      .option('--no-signer', 'remove its signers')
      .action(async (name: string, options: RuleOptions) =>
        saveRule('PUT', route`/rules/${name}`, (await fetchReport(name)).rule, options),
      ),
  ]);
}

function withRuleOptions(command: Command): Command {
  return withNamespaceFlag(command)
    .option('--owner <owners...>', 'the owners that it selects, confines or reserves for')
    .option('--capability <names...>', 'the capabilities that it selects, reserves or hides')
    .option('--signer <names...>', 'reserve-capability: the signers that it reserves for')
    .option('--host <patterns...>', 'confine-owner: the allowed hosts, patterns or networks')
    .option('--scope <scope>', 'require-scope: the scope that a reader needs')
    .option('--dry-run', 'report its effect, and change nothing');
}

function fetchReport(name: string): Promise<RuleReport> {
  return callApi('GET', route`/rules/${name}`);
}

async function saveRule(
  method: string,
  path: `/${string}`,
  baseRule: RuleView,
  options: RuleOptions,
): Promise<void> {
  const changes = Object.entries(toMembers(baseRule.type, options)).filter(
    ([, value]) => value !== undefined,
  );
  const report = await getClient().request<RuleReport>(method, path, {
    query: { dryRun: toQueryFlag(options.dryRun) },
    body: replaceCleared({ ...baseRule, ...Object.fromEntries(changes) }, undefined),
  });
  printReport(options, report);
  if (options.dryRun) printDiagnostic('This was a dry run: nothing has changed.');
}

function toMembers(type: string, options: RuleOptions): Record<string, unknown> {
  const { namespace, owner, capability, signer, host, scope } = options;
  const members = { namespace, signers: signer, hosts: host, scope };
  const flag = SINGLE_VALUE_FLAGS.get(type);
  if (!flag) return { ...members, owners: owner, capabilities: capability };
  const values = options[flag];
  if (values && values.length > 1)
    throw new OperatorError(`A ${type} rule takes one --${flag}, not ${values.length}.`);
  const listMember = flag === 'owner' ? { capabilities: capability } : { owners: owner };
  return { ...members, ...listMember, [flag]: values && values[0] };
}

function printReport(options: OutputOptions, report: RuleReport): void {
  const { rule, violations, violationCount, hidden = [] } = report;
  const hiddenKeys = hidden.map(({ agent, namespace }) => getAgentKey({ id: agent, namespace }));
  printOutput(options, report, () => [
    ...formatResources(RULES, [rule]),
    ...(violationCount > 0
      ? ['', `It excludes ${violationCount} instance(s) from discovery:`]
      : []),
    ...formatTable(violations, {
      ...getNamespaceColumn(violations),
      AGENT: ({ agent }) => agent,
      INSTANCE: ({ instance }) => instance,
      DETAIL: ({ detail }) => detail,
    }),
    ...(hiddenKeys.length > 0 ? ['', `It hides: ${hiddenKeys.join(', ')}`] : []),
  ]);
}

function formatSettings(rule: RuleView): string {
  return Object.entries(rule)
    .filter(([member]) => !['name', 'namespace', 'type'].includes(member))
    .map(([member, value]) => `${member}=${[value].flat().join(',')}`)
    .join(' ');
}
