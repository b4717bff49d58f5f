import type { Deprecation } from 'a2a-rollcall/client';
import { Command, Option } from 'commander';
import type { PatchedAgent } from '../ingestion/registration/management.schemas.js';
import { formatDeprecation } from './agents.js';
import { createJsonOption, printOutput, printWarnings, type OutputOptions } from './output.js';
import { callApi, route } from './registry.js';

export function deprecateCommand(): Command {
  const undoOption = new Option('--undo', 'remove the deprecation');
  return new Command('deprecate')
    .description("warn an agent's callers that it will be removed; it stays discoverable")
    .argument('<agent>')
    .option('--sunset <date>', 'when it will be removed, as an ISO 8601 date or time')
    .option('--successor <agent>', 'the agent that replaces it')
    .option('--message <text>', 'shown to its callers')
    .addOption(undoOption.conflicts(['sunset', 'successor', 'message']))
    .addOption(createJsonOption())
    .action(deprecateAgent);
}

async function deprecateAgent(
  id: string,
  { undo, json, ...deprecation }: Deprecation & OutputOptions & { undo?: boolean },
): Promise<void> {
  const agent = await callApi<PatchedAgent>('PATCH', route`/agents/${id}`, {
    deprecation: undo ? null : deprecation,
  });
  printWarnings(id, agent.warnings ?? []);
  printOutput({ json }, agent, () => [
    `${id} is ${agent.deprecation ? formatDeprecation(agent.deprecation) : 'not deprecated'}`,
  ]);
}
