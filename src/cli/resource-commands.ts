import { Command } from 'commander';
import { ALL_NAMESPACES } from '../domain/agents/namespace.js';
import {
  createJsonOption,
  formatTable,
  printOutput,
  type Columns,
  type OutputOptions,
} from './output.js';
import { callApi, route } from './registry.js';

/** A collection of the admin API. */
export interface Resource<View> {
  /** The command's name, the route's first segment, and the member of the list response. */
  collection: string;
  idMember: 'id' | 'name';
  getColumns(views: View[]): Columns<View>;
}

/** An option with a `--no-` form, which Commander parses as false. */
export type Clearable<Value> = Value | false;

export type NamespaceFlag = { namespace?: Clearable<string> };

/** Returns a command with `list`, `subcommands` and `delete`. Each of them takes `--json`. */
export function createResourceCommand<View>(
  resource: Resource<View>,
  descriptions: { command: string; delete: string },
  subcommands: Command[],
): Command {
  const command = new Command(resource.collection).description(descriptions.command);
  command
    .command('list', { isDefault: true })
    .description('list them')
    .action((options: OutputOptions) => listResources(resource, options));
  for (const subcommand of subcommands) command.addCommand(subcommand);
  command
    .command(`delete <${resource.idMember}>`)
    .description(descriptions.delete)
    .action((id: string, options: OutputOptions) => deleteResource(resource, id, options));
  for (const subcommand of command.commands) subcommand.addOption(createJsonOption());
  return command;
}

/** Returns a subcommand whose argument identifies one resource. */
export function createSubcommand<View>(
  { idMember }: Resource<View>,
  name: string,
  description: string,
): Command {
  return new Command(name)
    .aliases(name === 'create' ? ['add'] : [])
    .argument(`<${idMember}>`)
    .description(description);
}

/** Adds a `--namespace` that ignores ROLLCALL_NAMESPACE, which would narrow a rule in silence. */
export function withNamespaceFlag(command: Command): Command {
  return command
    .option('-n, --namespace <name>', 'apply it to this namespace only')
    .option('--no-namespace', 'apply it to every namespace, which is the default');
}

/** Returns a NAMESPACE column if some resource applies to one namespace only. */
export function getNamespaceFlagColumn<View extends { namespace?: string }>(
  views: View[],
): Columns<View> {
  if (!views.some(({ namespace }) => namespace)) return {};
  return { NAMESPACE: ({ namespace = ALL_NAMESPACES }) => namespace };
}

/** Omits each member of `body` that is false. */
export function createResource<View, Created = View>(
  { collection, idMember }: Resource<View>,
  id: string,
  body: object,
): Promise<Created> {
  return callApi('POST', `/${collection}`, { [idMember]: id, ...replaceCleared(body, undefined) });
}

/** Sends null, which restores the default, for each member of `body` that is false. */
export function updateResource<View>(
  { collection }: Resource<View>,
  id: string,
  body: object,
): Promise<View> {
  return callApi('PATCH', route`/${collection}/${id}`, replaceCleared(body, null));
}

export function printResource<View>(
  resource: Resource<View>,
  options: OutputOptions,
  view: View,
): void {
  printOutput(options, view, () => formatResources(resource, [view]));
}

export function formatResources<View>(resource: Resource<View>, views: View[]): string[] {
  return formatTable(views, resource.getColumns(views));
}

export function replaceCleared(body: object, replacement: null | undefined): object {
  return Object.fromEntries(
    Object.entries(body).map(([name, value]) => [name, value === false ? replacement : value]),
  );
}

/** For a list member that an empty list clears. */
export function toList(values: Clearable<string[]> | undefined): string[] | undefined {
  return values === false ? [] : values;
}

async function listResources<View>(
  resource: Resource<View>,
  options: OutputOptions,
): Promise<void> {
  const { collection } = resource;
  const views = (await callApi<Record<string, View[]>>('GET', `/${collection}`))[collection] ?? [];
  printOutput(options, views, () => formatResources(resource, views));
}

async function deleteResource<View>(
  { collection, idMember }: Resource<View>,
  id: string,
  options: OutputOptions,
): Promise<void> {
  await callApi('DELETE', route`/${collection}/${id}`);
  printOutput(options, { [idMember]: id }, () => [`Deleted ${id}.`]);
}
