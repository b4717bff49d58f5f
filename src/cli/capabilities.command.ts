import { Command } from 'commander';
import type { Capability } from '../search/capability/list.schemas.js';
import { createJsonOption, printOutput, formatTable, type OutputOptions } from './output.js';
import { getClient } from './registry.js';

const MAX_PAGE_SIZE = 10_000;

interface CapabilityPage {
  capabilities: Capability[];
  next: string | null;
}

export function capabilitiesCommand(): Command {
  return new Command('capabilities')
    .description('list what the agents can do')
    .addOption(createJsonOption())
    .action(async (options: OutputOptions) => {
      const capabilities = await fetchCapabilities(undefined);
      printOutput(options, capabilities, () =>
        formatTable(capabilities, {
          CAPABILITY: ({ name }) => name,
          AGENTS: ({ agents }) => agents,
          HEALTHY: ({ healthy }) => healthy,
          'DNS NAME': ({ dnsName }) => dnsName,
        }),
      );
    });
}

async function fetchCapabilities(cursor: string | undefined): Promise<Capability[]> {
  const page = await getClient().request<CapabilityPage>('GET', '/capabilities', {
    query: { cursor, limit: MAX_PAGE_SIZE },
  });
  return page.capabilities.concat(page.next ? await fetchCapabilities(page.next) : []);
}
