import { Command } from 'commander';
import { DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';
import type { Detail, InstanceDetail } from '../search/detail/detail.schemas.js';
import { fetchDetail, formatDeprecation, INSTANCE_COLUMNS } from './agents.js';
import { formatDiagnoses, getDiagnosisFields } from './diagnoses.js';
import {
  createJsonOption,
  formatFields,
  printOutput,
  formatTable,
  type OutputOptions,
} from './output.js';
import { getClient } from './registry.js';

export function showCommand(): Command {
  return new Command('show')
    .description("show an agent's instances, health and findings")
    .argument('<agent>')
    .option('--card', 'print its card, as JSON')
    .addOption(createJsonOption())
    .action(async (id: string, options: OutputOptions & { card?: boolean }) => {
      const agent = await fetchDetail(id);
      const value = options.card ? await getClient().card(agent) : agent;
      printOutput({ json: options.json ?? options.card }, value, () => formatDetail(agent));
    });
}

function formatDetail(agent: Detail): string[] {
  const fields = formatFields({
    Id: agent.id,
    Namespace: agent.namespace === DEFAULT_NAMESPACE ? '' : agent.namespace,
    Name: agent.name,
    Description: agent.description,
    Version: agent.version,
    'Traffic split': Object.entries(agent.trafficSplit ?? {})
      .map(([version, percent]) => `${version}=${percent}%`)
      .join(', '),
    Lifecycle: agent.deprecation ? formatDeprecation(agent.deprecation) : '',
    Provider: agent.provider,
    Status: `${agent.status} (${agent.reason}) since ${agent.since}`,
    ...(agent.status === 'offline' && getDiagnosisFields(agent.diagnosis)),
    'Last seen': agent.lastSeenAt ?? '',
    'Last health': agent.lastHealthReason ?? '',
    'Last rejection': agent.lastRefusal
      ? `${agent.lastRefusal.at}: ${agent.lastRefusal.detail}`
      : '',
    Suspended: agent.suspension?.reason ?? '',
    Trust: `${agent.trust}. ${agent.instances[0]?.trustReason ?? ''}`,
    Uncovered: agent.instances[0]?.signature?.uncovered.join(', ') ?? '',
    'Pending approval': agent.heldCards?.map(({ digest }) => digest).join(', ') ?? '',
    Owner: agent.owner,
    Visibility: [agent.visibility, ...agent.scopes].join(' '),
    Capabilities: agent.capabilities.join(', '),
    Features: agent.features.join(', '),
    Card: agent.cardUrl,
  });
  const tables = [
    formatTable(agent.instances, INSTANCE_COLUMNS),
    formatDiagnoses(agent.instances),
    formatTable(agent.instances.flatMap(getInstanceErrors), {
      INSTANCE: ([id]) => id,
      ERROR: ([, error]) => error,
    }),
    formatTable(agent.findings ?? [], {
      FINDING: ({ code }) => code,
      SEVERITY: ({ severity }) => severity,
      PATH: ({ path }) => path,
      MESSAGE: ({ message }) => message,
    }),
  ];
  return [...fields, ...tables.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : []))];
}

function getInstanceErrors({ id, lastProbe, refreshError }: InstanceDetail): [string, string][] {
  const errors = [
    lastProbe?.passed === false &&
      `The last probe failed: ${lastProbe.message ?? lastProbe.reason}`,
    refreshError && `Its card cannot be fetched. ${refreshError.message ?? ''}`,
  ];
  return errors.flatMap((error) => (error ? [[id, error]] : []));
}
