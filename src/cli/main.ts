import { Command } from 'commander';
import { VERSION } from '../common/package.js';
import { getErrorCode } from '../common/problem.js';
import { announceCommand } from './announce.command.js';
import { applyCommand } from './apply.command.js';
import { approveCommand } from './approve.command.js';
import { auditCommand } from './audit.command.js';
import { capabilitiesCommand } from './capabilities.command.js';
import { cardCommand } from './card.command.js';
import { clientsCommand } from './clients.command.js';
import { deprecateCommand } from './deprecate.command.js';
import { drainCommand } from './drain.command.js';
import { EXIT, reportFailure } from './exit.js';
import { exportCommand } from './export.command.js';
import { findCommand, listCommand } from './find.command.js';
import { importCommand } from './import.command.js';
import { mcpCommand } from './mcp.command.js';
import { migrateCommand } from './migrate.command.js';
import { withNamespaceOption } from './namespace-option.js';
import { namespacesCommand } from './namespaces.command.js';
import { probeCommand } from './probe.command.js';
import { refreshCommand } from './refresh.command.js';
import { removeCommand } from './remove.command.js';
import { rulesCommand } from './rules.command.js';
import { searchCommand } from './search.command.js';
import { serveCommand } from './serve.command.js';
import { showCommand } from './show.command.js';
import { signersCommand } from './signers.command.js';
import { splitCommand } from './split.command.js';
import { suspendCommand } from './suspend.command.js';
import { tokenCommand } from './token.command.js';
import { watchCommand } from './watch.command.js';
import { webhooksCommand } from './webhooks.command.js';
import { whoamiCommand } from './whoami.command.js';

/** Both lists are in `--help` order. Commands import large dependencies lazily. */
const AGENT_COMMANDS = [
  findCommand,
  searchCommand,
  listCommand,
  showCommand,
  watchCommand,
  capabilitiesCommand,
  mcpCommand,
  announceCommand,
  applyCommand,
  splitCommand,
  drainCommand,
  deprecateCommand,
  removeCommand,
  probeCommand,
  refreshCommand,
  approveCommand,
  suspendCommand,
  auditCommand,
];
const OTHER_COMMANDS = [
  cardCommand,
  whoamiCommand,
  tokenCommand,
  namespacesCommand,
  clientsCommand,
  signersCommand,
  rulesCommand,
  webhooksCommand,
  exportCommand,
  importCommand,
  migrateCommand,
];

const program = new Command('rollcall')
  .description('A registry for A2A agents.')
  .version(VERSION)
  // Lets a command have a --version of its own.
  .enablePositionalOptions();
program.addCommand(serveCommand());
for (const command of AGENT_COMMANDS) program.addCommand(withNamespaceOption(command()));
for (const command of OTHER_COMMANDS) program.addCommand(command());

function throwOnUsageError(command: Command): void {
  command.exitOverride().showHelpAfterError('Add --help to see the usage.');
  command.commands.forEach(throwOnUsageError);
}
throwOnUsageError(program);

process.stdout.on('error', (error) => {
  // EPIPE means that a consumer such as `head` closed the pipe.
  process.exit(getErrorCode(error) === 'EPIPE' ? EXIT.ok : reportFailure(error));
});

try {
  await program.parseAsync();
} catch (error) {
  process.exit(reportFailure(error));
}
