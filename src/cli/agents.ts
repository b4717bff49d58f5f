import type { Agent, Deprecation, Filter, Instance } from 'a2a-rollcall/client';
import { deduplicate } from '../common/collections.js';
import { OperatorError } from '../common/operator-error.js';
import { quote } from '../common/text.js';
import type { Detail } from '../search/detail/detail.schemas.js';
import {
  printDiagnostic,
  printOutput,
  formatList,
  formatTable,
  getNamespaceColumn,
  type Columns,
  type OutputOptions,
} from './output.js';
import { callApi, getClient, route } from './registry.js';

const AGENT_COLUMNS: Columns<Agent> = {
  ID: ({ id }) => id,
  STATUS: ({ status, deprecation }) => (deprecation ? `${status},deprecated` : status),
  TRUST: ({ trust }) => trust,
  VERSION: ({ version, instances }) =>
    deduplicate([version, ...instances.map((instance) => instance.version)]).join(','),
  INSTANCES: ({ instances }) => instances.length,
  URL: ({ url }) => url,
  CAPABILITIES: ({ capabilities }) => formatList(capabilities),
};

export const INSTANCE_COLUMNS: Columns<Instance> = {
  INSTANCE: ({ id }) => id,
  URL: ({ url, tenant }) => (tenant ? `${url} (tenant ${tenant})` : url),
  VERSION: ({ version }) => version,
  PROTOCOL: ({ binding, protocolVersion }) => `${binding} ${protocolVersion}`,
  STATUS: ({ status }) => status,
  REASON: ({ reason }) => reason,
  PRIORITY: ({ priority }) => priority,
  WEIGHT: ({ weight }) => weight,
  LABELS: ({ labels }) => formatList(Object.entries(labels).map((label) => label.join('='))),
};

export type ListOptions = Filter & OutputOptions & { limit?: number };

/** Prints the agents that match `filter`, and returns their count. */
export async function printAgents({ json, limit, ...filter }: ListOptions): Promise<number> {
  const agents = await getClient().find(filter, { limit, onStale: printStaleWarning });
  printOutput({ json }, agents, () =>
    formatTable(agents, { ...getNamespaceColumn(agents), ...AGENT_COLUMNS }),
  );
  return agents.length;
}

export function formatDeprecation({ sunset, successor, message }: Deprecation): string {
  const parts = ['deprecated', sunset && `sunset ${sunset}`, successor && `successor ${successor}`];
  return parts.filter(Boolean).join(', ') + (message ? `: ${message}` : '');
}

export function fetchDetail(id: string): Promise<Detail> {
  return callApi('GET', route`/agents/${id}`);
}

/** `idOrUrl` is the id or the URL of an instance. */
export function resolveInstanceId({ id, instances }: Detail, idOrUrl: string): string {
  const url = URL.parse(idOrUrl)?.href;
  const [match, secondMatch] = instances.filter((instance) =>
    [idOrUrl, url].includes(instance.url),
  );
  if (secondMatch)
    throw new OperatorError(
      `Multiple instances of "${id}" have the URL ${quote(idOrUrl)}. Pass an instance id from \`rollcall show ${id}\`.`,
    );
  if (match) return match.id;
  // An id is not checked against `instances`, because a drain persists after deregistration.
  if (!url) return idOrUrl;
  throw new OperatorError(
    `"${id}" has no instance at ${quote(idOrUrl)}. See \`rollcall show ${id}\`.`,
  );
}

function printStaleWarning(seconds: number): void {
  printDiagnostic(
    `warning: the registry is disconnected from its database, and this response is ${seconds} s old.`,
  );
}
