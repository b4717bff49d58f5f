import { Command } from 'commander';
import type { Refreshed } from '../ingestion/registration/registration.schemas.js';
import { EXIT } from './exit.js';
import { createJsonOption, printOutput, formatTable, type OutputOptions } from './output.js';
import { callApi, route } from './registry.js';

export function refreshCommand(): Command {
  return new Command('refresh')
    .description('fetch the card again, for an agent that was registered by URL')
    .argument('<agent>')
    .addOption(createJsonOption())
    .action(refreshCard);
}

async function refreshCard(id: string, options: OutputOptions): Promise<void> {
  const { instances } = await callApi<Refreshed>('POST', route`/agents/${id}/refresh`);
  printOutput(options, instances, () =>
    formatTable(instances, {
      INSTANCE: (instance) => instance.id,
      RESULT: ({ result }) => result,
      ERROR: ({ error }) => error,
    }),
  );
  if (instances.some(({ result }) => result === 'failed')) process.exitCode = EXIT.failed;
}
