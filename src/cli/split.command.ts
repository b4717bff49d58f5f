import { isHealthAssumed, type Agent, type Instance } from 'a2a-rollcall/client';
import { Command, InvalidArgumentError } from 'commander';
import { sum } from '../common/collections.js';
import type { PatchedAgent } from '../ingestion/registration/management.schemas.js';
import { fetchDetail } from './agents.js';
import {
  createJsonOption,
  formatTable,
  printOutput,
  printWarnings,
  type OutputOptions,
} from './output.js';
import { callApi, route } from './registry.js';

type Percentage = [version: string, percent: number];

interface VersionRow {
  version: string;
  /** Undefined if the split does not name `version`. */
  percent?: number;
  /** The percentage of the agent's traffic that `version` gets now. */
  actualPercent: number;
  healthyCount: number;
  instanceCount: number;
}

export function splitCommand(): Command {
  return new Command('split')
    .description("show or set the percentage of an agent's traffic that each version gets")
    .argument('<agent>')
    .argument('[version=percent...]', 'the other versions share the rest', parsePercentage)
    .option('--clear', 'remove the split')
    .addOption(createJsonOption())
    .action(runSplit);
}

async function runSplit(
  id: string,
  percentages: Percentage[],
  { clear, json }: OutputOptions & { clear?: boolean },
  command: Command,
): Promise<void> {
  if (clear && percentages.length > 0)
    command.error('error: --clear cannot be used with version=percent');
  const agent: PatchedAgent | Agent =
    clear || percentages.length > 0
      ? await callApi<PatchedAgent>('PATCH', route`/agents/${id}`, {
          trafficSplit: clear ? null : Object.fromEntries(percentages),
        })
      : await fetchDetail(id);
  if ('warnings' in agent) printWarnings(id, agent.warnings ?? []);

  const { trafficSplit = null } = agent;
  const versions = summariseVersions(agent);
  printOutput({ json }, { id, trafficSplit, versions }, () => [
    ...(trafficSplit ? [] : [`${id} has no traffic split.`]),
    ...formatTable(versions, {
      VERSION: ({ version }) => version,
      SPLIT: ({ percent }) =>
        (percent === undefined ? trafficSplit && 'rest' : `${percent}%`) ?? '',
      ACTUAL: ({ actualPercent }) => `${actualPercent}%`,
      HEALTHY: ({ healthyCount, instanceCount }) => `${healthyCount}/${instanceCount}`,
    }),
  ]);
}

function summariseVersions({ instances, trafficSplit = {} }: Agent): VersionRow[] {
  const percentByVersion = new Map(Object.entries(trafficSplit));
  const instancesByVersion = Map.groupBy(instances, ({ version }) => version);
  const weights = getEffectiveWeights(instances);
  const totalWeight = sum(weights.values());
  return [...new Set([...instancesByVersion.keys(), ...percentByVersion.keys()])].map((version) => {
    const versionInstances = instancesByVersion.get(version) ?? [];
    const share =
      totalWeight &&
      sum(versionInstances.map((instance) => weights.get(instance) ?? 0)) / totalWeight;
    return {
      version,
      percent: percentByVersion.get(version),
      actualPercent: Number((100 * share).toFixed(2)),
      healthyCount: versionInstances.filter(({ status }) => status === 'healthy').length,
      instanceCount: versionInstances.length,
    };
  });
}

/** `instances` are sorted best first. Only those that rank with the first one get traffic. */
function getEffectiveWeights(instances: Instance[]): Map<Instance, number> {
  const [best] = instances;
  const serving = instances.filter(
    (instance) =>
      instance.status === 'healthy' &&
      instance.priority === best?.priority &&
      isHealthAssumed(instance) === isHealthAssumed(best),
  );
  const hasWeights = serving.some(({ weight }) => weight > 0);
  return new Map(serving.map((instance) => [instance, hasWeights ? instance.weight : 1]));
}

function parsePercentage(text: string, previous: Percentage[] = []): Percentage[] {
  const [, version, percent] = /^(.+)=(\d*\.?\d+)%?$/s.exec(text) ?? [];
  if (!version) throw new InvalidArgumentError('Expected version=percent, such as 2.0.0=10.');
  if (previous.some(([other]) => other === version))
    throw new InvalidArgumentError('That version is given twice.');
  return [...previous, [version, Number(percent)]];
}
