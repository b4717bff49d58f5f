import { getAgentKey } from 'a2a-rollcall/client';
import { Command } from 'commander';
import { ALL_NAMESPACES } from '../domain/agents/namespace.js';
import type { OwnerRemoval } from '../ingestion/registration/owner-removal.schemas.js';
import { fetchDetail, resolveInstanceId } from './agents.js';
import { toQueryFlag } from './options.js';
import { createJsonOption, printDiagnostic, printOutput, type OutputOptions } from './output.js';
import { callApi, getClient, route } from './registry.js';

type RemoveOptions = OutputOptions & { owner?: string; force?: boolean; dryRun?: boolean };

export function removeCommand(): Command {
  return new Command('remove')
    .description("delete an agent with its history, one of its instances, or an owner's agents")
    .argument('[agent]')
    .argument('[instance]', 'its id or URL')
    .option('--owner <owner>', "delete all of this owner's agents in the namespace; for an admin")
    .option('--dry-run', 'with --owner: list the agents, and delete nothing')
    .option('--force', 'delete an agent even if it has live leases')
    .addOption(createJsonOption())
    .action(runRemove);
}

function runRemove(
  id: string | undefined,
  instance: string | undefined,
  options: RemoveOptions,
  command: Command,
): Promise<void> {
  if ((id === undefined) === (options.owner === undefined))
    command.error('error: give either an agent or --owner');
  if (id === undefined) {
    // A variable that was exported for lists must not widen a deletion.
    if (getClient().namespace === ALL_NAMESPACES && !command.getOptionValueSource('namespace'))
      command.error("error: ROLLCALL_NAMESPACE is *. To delete in all, add --namespace '*'");
    return removeOwnerAgents(options);
  }
  if (options.dryRun) command.error('error: --dry-run needs --owner');
  return instance === undefined ? removeAgent(id, options) : removeInstance(id, instance, options);
}

async function removeAgent(id: string, options: RemoveOptions): Promise<void> {
  const query = { force: toQueryFlag(options.force) };
  await getClient().request('DELETE', route`/agents/${id}`, { query });
  printOutput(options, { id }, () => [`Deleted ${id}.`]);
}

async function removeInstance(id: string, instance: string, options: OutputOptions): Promise<void> {
  const instanceId = resolveInstanceId(await fetchDetail(id), instance);
  await callApi('DELETE', route`/agents/${id}/instances/${instanceId}`);
  printOutput(options, { id, instanceId }, () => [`Removed the instance ${instanceId}.`]);
}

async function removeOwnerAgents({ owner, force, dryRun, json }: RemoveOptions): Promise<void> {
  const removal = await getClient().request<OwnerRemoval>('DELETE', '/agents', {
    query: { owner, force: toQueryFlag(force), dryRun: toQueryFlag(dryRun) },
  });
  printOutput({ json }, removal, () =>
    removal.agents.map((agent) => `${dryRun ? 'Would delete' : 'Deleted'} ${getAgentKey(agent)}.`),
  );
  if (removal.agents.length === 0)
    printDiagnostic(`"${owner}" has no agents in the namespace. --namespace '*' selects all.`);
}
