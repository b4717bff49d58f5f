import { Command } from 'commander';
import { printAgents, type ListOptions } from './agents.js';
import { EXIT } from './exit.js';
import {
  NOT_OFFLINE,
  parseUnsignedInteger,
  withCapabilities,
  withFilterOptions,
} from './options.js';
import { createJsonOption, printDiagnostic } from './output.js';

export function findCommand(): Command {
  return createListCommand('find')
    .description('list the healthy agents that have a capability, the best first')
    .argument('<capability...>', 'an agent must have all of them')
    .action(async (capabilities: string[], options: ListOptions) => {
      if ((await printAgents(withCapabilities(options, capabilities))) > 0) return;
      printDiagnostic(
        'No agent matches. See `rollcall capabilities`, or `rollcall list` for every status.',
      );
      process.exitCode = EXIT.notFound;
    });
}

export function listCommand(): Command {
  return createListCommand('list')
    .description('list agents, by default all that are not offline')
    .action(async (options: ListOptions) => {
      if ((await printAgents({ status: NOT_OFFLINE, ...options })) > 0 || options.json) return;
      printDiagnostic('No agents to list. Add one with `rollcall announce` or `rollcall apply`.');
    });
}

function createListCommand(name: string): Command {
  return withFilterOptions(new Command(name))
    .option('--limit <number>', 'maximum number of agents (default: all)', parseUnsignedInteger)
    .addOption(createJsonOption());
}
