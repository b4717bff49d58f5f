import { Command } from 'commander';
import type { IdentityView } from '../auth/session.schemas.js';
import { ADMIN } from '../auth/scopes.js';
import { ALL_NAMESPACES } from '../domain/agents/namespace.js';
import { createJsonOption, formatFields, printOutput, type OutputOptions } from './output.js';
import { callApi, getClient } from './registry.js';

export function whoamiCommand(): Command {
  return new Command('whoami')
    .description("show the credential's id, owner, scopes and namespaces")
    .addOption(createJsonOption())
    .action(async (options: OutputOptions) => {
      const identity = await callApi<IdentityView>('GET', '/auth/me');
      printOutput(options, identity, () => formatIdentity(identity));
    });
}

/** The response of a 0.1.0 replica has no namespace members. */
function formatIdentity(identity: Partial<IdentityView>): string[] {
  const { id, owner, scopes = [], namespace, readNamespaces = [], expiresAt } = identity;
  return formatFields({
    Id: id,
    Owner: owner,
    Scopes: scopes.join(' '),
    Namespace: namespace,
    'Read namespaces': scopes.includes(ADMIN) ? ALL_NAMESPACES : readNamespaces.join(' '),
    ROLLCALL_NAMESPACE: getClient().namespace,
    'Token expires': expiresAt,
  });
}
