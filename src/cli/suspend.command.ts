import type { Agent } from 'a2a-rollcall/client';
import { Command } from 'commander';
import { createJsonOption, printOutput, type OutputOptions } from './output.js';
import { callApi, route } from './registry.js';

export function suspendCommand(): Command {
  return new Command('suspend')
    .description('take an agent offline and hide it, until an admin undoes that')
    .argument('<agent>')
    .option('--reason <text>', 'shown to its owner')
    .option('--undo', 'bring it back')
    .addOption(createJsonOption())
    .action(
      async (
        id: string,
        { reason, undo, json }: OutputOptions & { reason?: string; undo?: boolean },
      ) => {
        const agent = await callApi<Agent>('PATCH', route`/agents/${id}`, {
          suspended: !undo,
          reason,
        });
        printOutput({ json }, agent, () => [
          `${undo ? 'Resumed' : 'Suspended'} ${id}, which is now ${agent.status}.`,
        ]);
      },
    );
}
