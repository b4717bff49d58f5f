import type { Command } from 'commander';
import type { ClientView, ClientWithSecret } from '../auth/clients.schemas.js';
import { parseUnsignedInteger } from './options.js';
import { getNamespaceColumn, printOutput, type OutputOptions } from './output.js';
import { callApi, route } from './registry.js';
import {
  createResource,
  createResourceCommand,
  createSubcommand,
  printResource,
  toList,
  updateResource,
  type Clearable,
  type Resource,
} from './resource-commands.js';

type ClientOptions = OutputOptions & {
  scope?: string[];
  owner?: string;
  namespace?: string;
  readNamespace?: Clearable<string[]>;
};

const CLIENTS: Resource<ClientView> = {
  collection: 'clients',
  idMember: 'id',
  getColumns: (clients) => ({
    ID: ({ id }) => id,
    OWNER: ({ owner }) => owner,
    ...getNamespaceColumn(clients),
    // Absent in the response of a 0.1.0 replica.
    ...(clients.some(({ readNamespaces }: Partial<ClientView>) => readNamespaces?.length) && {
      'READ NAMESPACES': ({ readNamespaces }) => readNamespaces.join(' '),
    }),
    SCOPES: ({ scopes }) => scopes.join(' '),
  }),
};

export function clientsCommand(): Command {
  const descriptions = {
    command: 'manage OAuth clients',
    delete: 'delete it, and invalidate its tokens',
  };
  return createResourceCommand(CLIENTS, descriptions, [
    createSubcommand(CLIENTS, 'create', 'create one, and print its secret this once')
      .option('--scope <scopes...>', 'what it may do', ['agents:read', 'agents:write'])
      .option('--owner <owner>', 'the team whose agents it may change (default: its id)')
      .option('-n, --namespace <name>', 'where it reads and writes (default: default)')
      .option('--read-namespace <names...>', 'other namespaces that it may read')
      .action(async (id: string, options: ClientOptions) =>
        printCredentials(options, await createResource(CLIENTS, id, toBody(options))),
      ),
    createSubcommand(CLIENTS, 'update', 'change its scopes, owner or namespaces')
      .option('--scope <scopes...>', 'all that it may do from now on')
      .option('--owner <owner>', 'the team whose agents it may change')
      .option('-n, --namespace <name>', 'where it reads and writes')
      .option('--read-namespace <names...>', 'all other namespaces that it may read from now on')
      .option('--no-read-namespace', 'let it read only its own namespace')
      .action(async (id: string, options: ClientOptions) =>
        printResource(CLIENTS, options, await updateResource(CLIENTS, id, toBody(options))),
      ),
    createSubcommand(CLIENTS, 'rotate', 'give it a new secret')
      .option(
        '--grace <seconds>',
        'how long the old one works (default: a day)',
        parseUnsignedInteger,
      )
      .action(rotateSecret),
  ]);
}

function toBody({ scope, owner, namespace, readNamespace }: ClientOptions): object {
  return { scopes: scope, owner, namespace, readNamespaces: toList(readNamespace) };
}

async function rotateSecret(
  id: string,
  options: OutputOptions & { grace?: number },
): Promise<void> {
  const rotation = { graceSeconds: options.grace };
  printCredentials(options, await callApi('POST', route`/clients/${id}/rotate`, rotation));
}

/** Prints `client` in environment file format. */
function printCredentials(options: OutputOptions, client: ClientWithSecret): void {
  printOutput(options, client, () => [
    `ROLLCALL_CLIENT_ID=${client.id}`,
    `ROLLCALL_CLIENT_SECRET=${client.secret}`,
  ]);
}
