import { Command } from 'commander';
import { OperatorError } from '../common/operator-error.js';
import type { AgentHealth } from '../health/health.schemas.js';
import { formatDiagnoses } from './diagnoses.js';
import { EXIT } from './exit.js';
import { createJsonOption, printOutput, formatTable, type OutputOptions } from './output.js';
import { callApi, route } from './registry.js';

export function probeCommand(): Command {
  return new Command('probe')
    .description("probe an agent's instances now")
    .argument('<agent>')
    .addOption(createJsonOption())
    .action(probeAgent);
}

async function probeAgent(id: string, options: OutputOptions): Promise<void> {
  const { instances } = await callApi<AgentHealth>('POST', route`/agents/${id}/probe`);
  if (instances.length === 0) {
    throw new OperatorError(`"${id}" has no instance that is probed. See \`rollcall show ${id}\`.`);
  }
  const diagnoses = formatDiagnoses(instances);
  printOutput(options, instances, () => [
    ...formatTable(instances, {
      INSTANCE: (instance) => instance.id,
      RESULT: ({ lastProbe }) => (lastProbe.passed ? 'passed' : 'failed'),
      REASON: ({ lastProbe }) => lastProbe.reason,
      TIME: ({ lastProbe }) => `${lastProbe.latencyMs} ms`,
      MESSAGE: ({ lastProbe }) => lastProbe.message,
    }),
    ...(diagnoses.length > 0 ? ['', ...diagnoses] : []),
  ]);
  if (instances.some(({ lastProbe }) => !lastProbe.passed)) process.exitCode = EXIT.failed;
}
