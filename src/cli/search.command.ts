import type { Agent, Filter } from 'a2a-rollcall/client';
import { Command } from 'commander';
import { EXIT } from './exit.js';
import { parseUnsignedInteger, withFilterOptions } from './options.js';
import {
  createJsonOption,
  printDiagnostic,
  printOutput,
  formatList,
  formatTable,
  getNamespaceColumn,
  type OutputOptions,
} from './output.js';
import { getClient } from './registry.js';

interface SearchResponse {
  agents: (Agent & { score: number; skill?: { name: string } })[];
  search?: { notice?: string };
}

export function searchCommand(): Command {
  return withFilterOptions(new Command('search'))
    .description('find agents by describing the task, the most relevant first')
    .argument('<words...>')
    .option('--limit <number>', 'maximum number of agents', parseUnsignedInteger, 10)
    .addOption(createJsonOption())
    .action(searchAgents);
}

async function searchAgents(
  words: string[],
  { json, ...filter }: Filter & OutputOptions,
): Promise<void> {
  const { agents, search: searchInfo } = await getClient().request<SearchResponse>(
    'GET',
    '/agents',
    {
      query: { ...filter, q: words.join(' ') },
    },
  );
  if (searchInfo?.notice) printDiagnostic(`warning: ${searchInfo.notice}`);
  printOutput({ json }, agents, () =>
    formatTable(agents, {
      SCORE: ({ score }) => score.toFixed(2),
      ...getNamespaceColumn(agents),
      ID: ({ id }) => id,
      STATUS: ({ status }) => status,
      TRUST: ({ trust }) => trust,
      SKILL: ({ skill }) => skill?.name,
      DESCRIPTION: ({ description }) => formatList([description]),
    }),
  );
  if (agents.length > 0) return;
  printDiagnostic('No agent matches. Try other words, or see `rollcall capabilities`.');
  process.exitCode = EXIT.notFound;
}
