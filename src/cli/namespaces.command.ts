import { InvalidArgumentError, type Command } from 'commander';
import type { NamespaceView } from '../registry/namespaces/namespaces.schemas.js';
import { parseUnsignedInteger } from './options.js';
import { formatList, type OutputOptions } from './output.js';
import {
  createResource,
  createResourceCommand,
  createSubcommand,
  printResource,
  updateResource,
  type Clearable,
  type Resource,
} from './resource-commands.js';

type Quotas = Record<string, number>;

interface NamespaceOptions extends OutputOptions {
  anonymousReads?: Clearable<string>;
  dnsNetwork?: Clearable<string[]>;
  quota?: Clearable<Quotas>;
  offlineRetention?: Clearable<number>;
}

const NAMESPACES: Resource<NamespaceView> = {
  collection: 'namespaces',
  idMember: 'name',
  getColumns: () => ({
    NAME: ({ name }) => name,
    AGENTS: ({ agents }) => agents,
    'ANONYMOUS READS': ({ anonymousReads }) => anonymousReads,
    'DNS NETWORKS': ({ dnsNetworks }) => dnsNetworks && (formatList(dnsNetworks) || 'none'),
    QUOTAS: ({ quotas = {} }) => formatList(Object.entries(quotas).map((quota) => quota.join('='))),
    'OFFLINE RETENTION': ({ offlineRetentionSeconds: seconds }) => seconds && `${seconds} s`,
  }),
};

export function namespacesCommand(): Command {
  const descriptions = { command: 'manage namespaces', delete: 'delete it, if it is empty' };
  return createResourceCommand(NAMESPACES, descriptions, [
    withNamespaceOptions(createSubcommand(NAMESPACES, 'create', 'create one')).action(
      async (name: string, options: NamespaceOptions) =>
        printResource(NAMESPACES, options, await createResource(NAMESPACES, name, toBody(options))),
    ),
    withNamespaceOptions(createSubcommand(NAMESPACES, 'update', 'change its options')).action(
      async (name: string, options: NamespaceOptions) =>
        printResource(NAMESPACES, options, await updateResource(NAMESPACES, name, toBody(options))),
    ),
  ]);
}

function withNamespaceOptions(command: Command): Command {
  return command
    .option('--anonymous-reads <level>', 'readable without a token: none, public or internal')
    .option('--no-anonymous-reads', 'remove that option')
    .option('--dns-network <networks...>', 'the networks whose DNS queries see internal agents')
    .option('--no-dns-network', 'remove that option, so that ROLLCALL_DNS_INTERNAL applies')
    .option(
      '--quota <name=count...>',
      'the agents, instances and watchers of each owner; replaces all quotas',
      parseQuota,
    )
    .option('--no-quota', 'remove all quotas')
    .option(
      '--offline-retention <seconds>',
      'delete an agent that has been offline for this long',
      parseUnsignedInteger,
    )
    .option('--no-offline-retention', 'remove that option');
}

function toBody({ anonymousReads, dnsNetwork, quota, offlineRetention }: NamespaceOptions): object {
  return {
    anonymousReads,
    dnsNetworks: dnsNetwork,
    quotas: quota,
    offlineRetentionSeconds: offlineRetention,
  };
}

function parseQuota(text: string, previous?: Clearable<Quotas>): Quotas {
  const [, name, count] = /^(\w+)=(\d+)$/.exec(text) ?? [];
  if (name) return { ...(previous || undefined), [name]: Number(count) };
  throw new InvalidArgumentError('Expected name=count, such as agents=100.');
}
