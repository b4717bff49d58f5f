import type { Command } from 'commander';
import type { CreatedWebhook, WebhookView } from '../events/webhooks/webhooks.schemas.js';
import { readInput } from './input.js';
import { formatList, printOutput, type OutputOptions } from './output.js';
import {
  createResource,
  createResourceCommand,
  createSubcommand,
  getNamespaceFlagColumn,
  printResource,
  toList,
  updateResource,
  withNamespaceFlag,
  type Clearable,
  type NamespaceFlag,
  type Resource,
} from './resource-commands.js';

const MAX_SECRET_BYTES = 1024;

interface WebhookOptions extends OutputOptions, NamespaceFlag {
  url?: string;
  event?: Clearable<string[]>;
  agent?: Clearable<string[]>;
  owner?: Clearable<string[]>;
  format?: string;
  secretFile?: string;
}

const WEBHOOKS: Resource<WebhookView> = {
  collection: 'webhooks',
  idMember: 'name',
  getColumns: (webhooks) => ({
    NAME: ({ name }) => name,
    ...getNamespaceFlagColumn(webhooks),
    URL: ({ url }) => url,
    EVENTS: ({ events }) => formatList(events) || '*',
    AGENTS: ({ agents }) => formatList(agents) || '*',
    OWNERS: ({ owners }) => formatList(owners) || '*',
    FORMAT: ({ format }) => format,
    STATE: ({ delivery }) => delivery.state,
    BACKLOG: ({ delivery }) => delivery.backlog,
    ERROR: ({ delivery }) => delivery.lastError,
  }),
};

export function webhooksCommand(): Command {
  const descriptions = {
    command: 'manage webhooks',
    delete: 'delete it, with its undelivered events',
  };
  return createResourceCommand(WEBHOOKS, descriptions, [
    withWebhookOptions(
      createSubcommand(WEBHOOKS, 'create', 'create one, and print its secret this once'),
    ).action(createWebhook),
    withWebhookOptions(createSubcommand(WEBHOOKS, 'update', 'change it, and retry it now')).action(
      async (name: string, options: WebhookOptions) =>
        printResource(
          WEBHOOKS,
          options,
          await updateResource(WEBHOOKS, name, await toBody(options)),
        ),
    ),
  ]);
}

function withWebhookOptions(command: Command): Command {
  return withNamespaceFlag(command)
    .option('--url <url>', 'where its events are posted')
    .option('--event <actions...>', 'actions such as agent.deleted, or patterns such as instance.*')
    .option('--no-event', 'send every action but capability.*, which is the default')
    .option('--agent <ids...>', 'send only changes to these agents')
    .option('--no-agent', 'remove the agent filter')
    .option('--owner <owners...>', "send only changes to these owners' agents")
    .option('--no-owner', 'remove the owner filter')
    .option('--format <format>', 'standard, which is the default, or slack')
    .option('--secret-file <file>', 'its signing key; - is standard input (default: a new one)');
}

async function createWebhook(name: string, options: WebhookOptions): Promise<void> {
  const webhook: CreatedWebhook = await createResource(WEBHOOKS, name, await toBody(options));
  printOutput(options, webhook, () => [`WEBHOOK_SECRET=${webhook.secret}`]);
}

async function toBody({
  namespace,
  url,
  event,
  agent,
  owner,
  format,
  secretFile,
}: WebhookOptions): Promise<object> {
  const secret =
    secretFile === undefined ? undefined : await readInput(secretFile, MAX_SECRET_BYTES);
  return {
    namespace,
    url,
    events: toList(event),
    agents: toList(agent),
    owners: toList(owner),
    format,
    secret: secret?.toString().trim(),
  };
}
