import { getAgentKey, isLoggedWarning } from 'a2a-rollcall/client';
import { Command } from 'commander';
import {
  toRegistrationOptions,
  parseUnsignedInteger,
  withRegistrationOptions,
  type RegistrationFlags,
} from './options.js';
import {
  createJsonOption,
  printDiagnostic,
  printWarnings,
  printOutput,
  type OutputOptions,
} from './output.js';
import { getClient } from './registry.js';

const KEEP_ALIVE_INTERVAL_MS = 2 ** 30;

export function announceCommand(): Command {
  return withRegistrationOptions(new Command('announce'))
    .description('keep an agent registered for as long as this runs')
    .argument('<source>', "the agent's URL, its card's URL, or a card file")
    .option(
      '--ttl <seconds>',
      'lease duration: how long it stays registered if this process is killed',
      parseUnsignedInteger,
      30,
    )
    .option('--header-file <path>', 'a file of "Name: value" lines to send when fetching the card')
    .addOption(createJsonOption())
    .action(announceAgent);
}

async function announceAgent(
  source: string,
  { json, headerFile, ...flags }: RegistrationFlags & OutputOptions & { headerFile?: string },
): Promise<void> {
  const { createCardReader } = await import('./sidecar-card.js');
  // The reader combines `visibility` and `scopes` with those of each card.
  const { visibility, scopes, ...options } = toRegistrationOptions(flags);
  const readCard = await createCardReader(source, { visibility, scopes }, headerFile);
  const stopRequested = new Promise<void>((resolve) =>
    process.on('SIGINT', () => resolve()).on('SIGTERM', () => resolve()),
  );
  let isRegistered = false;
  const announcement = getClient().announce(readCard, {
    ...options,
    withdrawOnExit: false,
    onRegistered: (registered) => {
      const { agent, instanceId, warnings } = registered;
      isRegistered = true;
      printOutput({ json }, registered, () => [
        `Registered ${getAgentKey(agent)} as instance ${instanceId}.`,
      ]);
      if (!json)
        printWarnings(
          agent.id,
          warnings.filter((warning) => !isLoggedWarning(warning)),
        );
    },
    onWarning: (message) => printDiagnostic(`rollcall: ${message}`),
    onError: ({ isRefusal, message }) => {
      if (isRegistered || !isRefusal) printDiagnostic(`rollcall: ${message} Retrying.`);
    },
  });
  // Neither an announcement nor a signal listener keeps the process alive.
  const keepAlive = setInterval(() => undefined, KEEP_ALIVE_INTERVAL_MS);
  try {
    // A rejection of the first registration ends the command. Later rejections are retried.
    await Promise.race([announcement.registered, stopRequested]);
    await stopRequested;
  } finally {
    await announcement.withdraw();
    clearInterval(keepAlive);
  }
}
