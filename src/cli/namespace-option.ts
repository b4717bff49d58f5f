import type { Command } from 'commander';
import { selectNamespace } from './registry.js';

/**
 * Adds `--namespace` to a command about agents. It configures the shared client, so it is removed
 * from the options that the command's action receives.
 */
export function withNamespaceOption(command: Command): Command {
  return command
    .option(
      '-n, --namespace <name>',
      "default: ROLLCALL_NAMESPACE, or else the credential's own; on lists, '*' is all",
    )
    .hook('preAction', () => {
      const options = command.opts<{ namespace?: string }>();
      selectNamespace(options.namespace);
      delete options.namespace;
    });
}
