import { Command, Option } from 'commander';
import { OperatorError } from '../common/operator-error.js';
import { Problem } from '../common/problem.js';
import { SEVERITIES } from '../domain/findings/finding.js';
import type { CheckOptions } from './card-check.js';
import type { KeygenOptions, SignOptions, VerifyOptions } from './card-signing.js';
import { createJsonOption } from './output.js';

/** The algorithms that all three official SDKs verify. */
const ALGORITHMS = ['ES256', 'ES384', 'ES512', 'EdDSA', 'RS256'];
const SOURCE_DESCRIPTION =
  'a JSON or YAML file, "-" for standard input, or the URL of a card or an agent';

// Imported lazily, so that other commands start quickly.
const importCardCheck = (): Promise<typeof import('./card-check.js')> => import('./card-check.js');
const importCardSigning = (): Promise<typeof import('./card-signing.js')> =>
  import('./card-signing.js');

export function cardCommand(): Command {
  const card = new Command('card').description('check, sign and verify cards, with no server');
  card
    .command('check')
    .description('list what is wrong with a card')
    .argument('<card>', SOURCE_DESCRIPTION)
    .option('--previous <card>', 'the card that it replaces, to find breaking changes')
    .addOption(
      new Option('--fail-on <severity>', 'exit with 1 on a finding of at least this severity')
        .choices(SEVERITIES)
        .default('error'),
    )
    .addOption(createJsonOption())
    .action((source: string, options: CheckOptions) =>
      runAction(importCardCheck, ({ runCheck }) => runCheck(source, options)),
    );
  card
    .command('keygen')
    .description('make a signing key, and the JWKS to enrol')
    .option('--out <name>', 'write <name>.private.json and <name>.jwks.json', 'card-key')
    .addOption(new Option('--alg <algorithm>').choices(ALGORITHMS).default('ES256'))
    .option('--kid <id>', "the key's id (default: its thumbprint)")
    .action((options: KeygenOptions) =>
      runAction(importCardSigning, ({ runKeygen }) => runKeygen(options)),
    );
  card
    .command('sign')
    .description('print a card with signatures that Rollcall and the official SDKs accept')
    .argument('<card>', SOURCE_DESCRIPTION)
    .requiredOption('--key <file>', 'a private key, as a JWK or PEM')
    .option('--kid <id>', "the key's id (default: the JWK's, or the key's thumbprint)")
    .option('--jku <url>', 'where you publish the JWKS')
    .option('--out <file>', 'write the signed card here instead')
    .action((source: string, options: SignOptions) =>
      runAction(importCardSigning, ({ runSign }) => runSign(source, options)),
    );
  card
    .command('verify')
    .description('say how far a card can be trusted; exit with 1 unless it is verified')
    .argument('<card>', SOURCE_DESCRIPTION)
    .requiredOption('--jwks <file or URL>', "the signer's public keys")
    .option('--domain <domains...>', "the signer's domains (default: the host is not checked)")
    .option('--endpoint <url>', "check this address instead of the card's")
    .addOption(createJsonOption())
    .action((source: string, options: VerifyOptions) =>
      runAction(importCardSigning, ({ runVerify }) => runVerify(source, options)),
    );
  return card;
}

/** An error message may quote the card, so secrets and invisible characters are sanitised. */
async function runAction<Actions>(
  load: () => Promise<Actions>,
  action: (actions: Actions) => Promise<void>,
): Promise<void> {
  try {
    await action(await load());
  } catch (error) {
    if (!(error instanceof Problem || error instanceof OperatorError)) throw error;
    const { sanitizeForDisplay } = await import('../domain/findings/findings.js');
    throw new OperatorError(sanitizeForDisplay(error.message));
  }
}
