import { Command } from 'commander';
import { OperatorError } from '../common/operator-error.js';
import { fetchDetail, INSTANCE_COLUMNS, resolveInstanceId } from './agents.js';
import { createJsonOption, printOutput, formatTable, type OutputOptions } from './output.js';
import { callApi, getClient, route } from './registry.js';

export function drainCommand(): Command {
  return new Command('drain')
    .description('exclude an instance from discovery, even if it registers again')
    .argument('<agent>')
    .argument('[instance]', 'its id or URL (default: all that the agent has now)')
    .option('--version <version>', 'only the instances whose card has exactly this version')
    .option('--undo', 'return it to discovery')
    .addOption(createJsonOption())
    .action(runDrain);
}

async function runDrain(
  id: string,
  instance: string | undefined,
  { version, undo, json }: OutputOptions & { version?: string; undo?: boolean },
  command: Command,
): Promise<void> {
  const body = { draining: !undo };
  if (version === undefined) await patchEachInstance(id, instance, body);
  else if (instance !== undefined)
    command.error('error: --version cannot be used with an instance');
  else
    await getClient().request('PATCH', route`/agents/${id}/instances`, {
      query: { version },
      body,
    });
  const after = await fetchDetail(id);
  printOutput({ json }, after, () => formatTable(after.instances, INSTANCE_COLUMNS));
}

/** Patches all instances of the agent if `instance` is undefined. */
async function patchEachInstance(
  id: string,
  instance: string | undefined,
  body: object,
): Promise<void> {
  const before = await fetchDetail(id);
  const instanceIds =
    instance === undefined
      ? before.instances.map(({ id }) => id)
      : [resolveInstanceId(before, instance)];
  if (instanceIds.length === 0) throw new OperatorError(`"${id}" is offline: it has no instances.`);
  for (const instanceId of instanceIds)
    await callApi('PATCH', route`/agents/${id}/instances/${instanceId}`, body);
}
