import { Command } from 'commander';

export function serveCommand(): Command {
  return new Command('serve')
    .description('run the registry, set up by environment variables')
    .action(runServer);
}

async function runServer(): Promise<void> {
  // Imported lazily, so that the other commands start without Nest.
  const { Settings } = await import('../platform/config/settings.js');
  const settings = new Settings(process.env);
  const { startServer } = await import('../server.js');

  const stopRequested = new Promise((resolve) =>
    process.on('SIGINT', resolve).on('SIGTERM', resolve),
  );
  const server = await startServer(settings);
  // The sign-in link is a credential, so it is printed only to a terminal and never to a log.
  if (process.stdout.isTTY) console.log(`\n${await server.createSignInMessage()}\n`);
  await stopRequested;
  await server.close();
  process.exit(0);
}
