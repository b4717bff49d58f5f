import type { Filter, Probe, RegistrationOptions } from 'a2a-rollcall/client';
import { InvalidArgumentError, Option, type Command } from 'commander';

/** The filters of `GET /agents`, by flag. The registry checks their values. */
const FILTERS: Record<string, string> = {
  '--capability <name>': "a skill's id, name or tag",
  '--skill <name>': "a skill's id or name",
  '--tag <name>': "a skill's tag",
  '--status <status>': 'healthy, unhealthy, unknown, draining or offline',
  '--trust <trust>': 'verified, partial, untrusted or unsigned',
  '--feature <name>': "a protocol flag such as streaming, or an extension's URI",
  '--input-mode <type>': 'a media type that it accepts',
  '--output-mode <type>': 'a media type that it produces',
  '--binding <binding>': 'JSONRPC, HTTP+JSON, GRPC or a custom one',
  '--protocol-version <version>': 'an A2A version',
  '--version <range>': "a semver range for the card's version",
  '--provider <name>': "the card's provider",
  '--owner <owner>': 'the team that owns it',
  '--label <name=value>': "an instance's label",
};

export const NOT_OFFLINE: Filter['status'] = ['healthy', 'unhealthy', 'unknown', 'draining'];

export type RegistrationFlags = Omit<RegistrationOptions, 'labels' | 'scopes' | 'capabilities'> & {
  capability?: string[];
  label?: Record<string, string>;
  scope?: string[];
};

export function withFilterOptions(command: Command): Command {
  for (const [flags, description] of Object.entries(FILTERS)) {
    command.addOption(
      new Option(flags, description).argParser(collectValues).helpGroup('Filters:'),
    );
  }
  return command;
}

/** Adds a command's capability arguments to its filter flags. */
export function withCapabilities(filter: Filter, capabilities: string[]): Filter {
  return { ...filter, capability: capabilities.concat(filter.capability ?? []) };
}

export function withRegistrationOptions(command: Command): Command {
  return command
    .option('--id <id>', "the agent's id (default: made from the card's name)")
    .option('--endpoint <url>', 'where this instance is called (default: as in the card)')
    .option(
      '--probe <probe>',
      'a2a, card, none, assume, or a URL or path that returns 2xx',
      parseProbe,
    )
    .option('--probe-interval <seconds>', 'how often to probe it', parseDecimal)
    .option('--served-name <name>', 'the name in the card that the endpoint serves, if it differs')
    .option('--capability <name>', 'a capability that the card lacks; repeatable', collectValues)
    .option('--visibility <level>', 'public, internal or restricted')
    .option('--scope <scope>', 'holders may see a restricted agent; repeatable', collectValues)
    .option('--priority <number>', 'lower is tried first', parseUnsignedInteger)
    .option('--weight <number>', 'its share within a priority', parseUnsignedInteger)
    .option('--label <name=value>', 'a label of this instance; repeatable', parseLabel);
}

export function toRegistrationOptions({
  label,
  scope,
  capability,
  ...options
}: RegistrationFlags): RegistrationOptions {
  return {
    ...options,
    ...(label && { labels: label }),
    ...(scope && { scopes: scope }),
    ...(capability && { capabilities: capability }),
  };
}

export function toQueryFlag(isSet: boolean | undefined): 'true' | undefined {
  return isSet ? 'true' : undefined;
}

export function parseUnsignedInteger(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a non-negative integer.');
}

function parseDecimal(text: string): number {
  if (/^\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a non-negative number.');
}

function collectValues(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

function parseProbe(text: string): Probe {
  if (/^\.?\//.test(text)) return { http: text };
  return /^https?:/i.test(text) ? { http: URL.parse(text)?.href ?? text } : (text as Probe);
}

function parseLabel(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name) return { ...previous, [name]: value };
  throw new InvalidArgumentError('Expected name=value.');
}
