import { Command } from 'commander';
import { getClient } from './registry.js';

export function tokenCommand(): Command {
  return new Command('token')
    .description('print an access token')
    .option('--scope <scopes...>', "ask for these only, instead of all of the client's")
    .option('--resource <uri>', "an agent's URI: the token is then valid only at that agent")
    .action(async ({ scope, resource }: { scope?: string[]; resource?: string }) =>
      console.log(await getClient().token(scope, { resource })),
    );
}
