import type { Command } from 'commander';
import type { SignerView } from '../verification/signers.schemas.js';
import { readInput } from './input.js';
import { formatList, type OutputOptions } from './output.js';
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

interface SignerOptions extends OutputOptions, NamespaceFlag {
  domain?: string[];
  owner?: Clearable<string[]>;
  jwks?: string;
  jwksUrl?: string;
}

const SIGNERS: Resource<SignerView> = {
  collection: 'signers',
  idMember: 'name',
  getColumns: (signers) => ({
    NAME: ({ name }) => name,
    ...getNamespaceFlagColumn(signers),
    DOMAINS: ({ domains }) => formatList(domains),
    // Absent in the response of a 0.1.0 replica.
    OWNERS: ({ owners = [] }: Partial<SignerView>) => formatList(owners),
    KEYS: ({ keys }) => formatList(keys.map(({ kid }) => kid)),
    SOURCE: ({ jwksUrl }) => jwksUrl ?? 'pinned',
    ERROR: ({ fetchError }) => fetchError?.message,
  }),
};

export function signersCommand(): Command {
  const descriptions = {
    command: 'manage whose signatures count',
    delete: 'delete it, and downgrade the cards that it signed',
  };
  return createResourceCommand(SIGNERS, descriptions, [
    withSignerOptions(createSubcommand(SIGNERS, 'create', 'enrol one')).action(
      async (name: string, options: SignerOptions) =>
        printResource(SIGNERS, options, await createResource(SIGNERS, name, await toBody(options))),
    ),
    withSignerOptions(
      createSubcommand(SIGNERS, 'update', 'replace its keys, domains, owners or namespace'),
    ).action(async (name: string, options: SignerOptions) =>
      printResource(SIGNERS, options, await updateResource(SIGNERS, name, await toBody(options))),
    ),
  ]);
}

function withSignerOptions(command: Command): Command {
  return withNamespaceFlag(command)
    .option('--domain <domains...>', 'where the agents that it signs may be')
    .option('--owner <owners...>', 'teams that may use its cards at an undeclared endpoint')
    .option('--no-owner', 'remove all of its owners')
    .option('--jwks <file>', 'public keys to pin, as `rollcall card keygen` writes them')
    .option('--jwks-url <url>', 'where it publishes its keys');
}

async function toBody({ namespace, domain, owner, jwks, jwksUrl }: SignerOptions): Promise<object> {
  const keys = jwks === undefined ? undefined : await readPublicKeys(jwks);
  return { namespace, domains: domain, owners: toList(owner), jwks: keys, jwksUrl };
}

/** Validates locally, so that a private key passed by mistake is never sent to the registry. */
async function readPublicKeys(path: string): Promise<object> {
  const [{ parseDocument }, { readJwks }] = await Promise.all([
    import('../domain/cards/document.js'),
    import('../domain/signatures/keys.js'),
  ]);
  const keys = await readJwks(parseDocument(await readInput(path)).value);
  return { keys: keys.map(({ jwk }) => jwk) };
}
