import { getAgentKey, type Agent, type Filter, type WatchEvent } from 'a2a-rollcall/client';
import { Command } from 'commander';
import { NOT_OFFLINE, withCapabilities, withFilterOptions } from './options.js';
import { createJsonOption, printDiagnostic, printOutput, type OutputOptions } from './output.js';
import { getClient } from './registry.js';

export function watchCommand(): Command {
  return withFilterOptions(new Command('watch'))
    .description('print agents as they come, change and go')
    .argument('[capability...]')
    .addOption(createJsonOption())
    .action(watchAgents);
}

async function watchAgents(
  capabilities: string[],
  { json, ...filter }: Filter & OutputOptions,
): Promise<void> {
  let state: 'starting' | 'connected' | 'disconnected' = 'starting';
  const watchFilter = withCapabilities({ status: NOT_OFFLINE, ...filter }, capabilities);
  for await (const event of getClient().watch(watchFilter)) {
    if (event.type === 'disconnected') {
      if (state === 'starting') throw event.error;
      if (state === 'connected') printDiagnostic(`${event.error.message} Reconnecting.`);
      state = 'disconnected';
      continue;
    }
    if (state === 'disconnected') printDiagnostic('Reconnected.');
    state = 'connected';
    const lines = describeEvent(event);
    const time = new Date().toTimeString().slice(0, 8);
    if (lines.length > 0)
      printOutput({ json }, event, () => lines.map((line) => `${time}  ${line}`));
  }
}

function describeEvent(event: WatchEvent): string[] {
  if (event.type === 'snapshot') {
    return [`${event.agents.length} agent(s) now`, ...event.agents.map(describeAgent)];
  }
  if (event.type === 'put') return [describeAgent(event.agent)];
  if (event.type === 'remove') return [`${getAgentKey(event)}  left`];
  if (event.type === 'heartbeat' && event.staleSeconds > 0) {
    return [`the registry has been disconnected from its database for ${event.staleSeconds} s`];
  }
  return [];
}

function describeAgent(agent: Agent): string {
  const { status, reason, instances, url = '' } = agent;
  const healthyCount = instances.filter((instance) => instance.status === 'healthy').length;
  return `${getAgentKey(agent)}  ${status} (${reason})  ${healthyCount}/${instances.length} healthy  ${url}`;
}
