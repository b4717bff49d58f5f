import { isIP } from 'node:net';

/** The defaults and maximums of resolv.conf(5). */
const OPTION_BOUNDS = {
  ndots: { fallback: 1, min: 0, max: 15 },
  timeout: { fallback: 5, min: 1, max: 30 },
  attempts: { fallback: 2, min: 1, max: 5 },
};

export interface ResolverConfig {
  searchDomains: string[];
  ndots: number;
  timeoutMs: number;
  attempts: number;
}

/** Parses resolv.conf(5), with the overrides `LOCALDOMAIN` and `RES_OPTIONS` from `env`. */
export function parseResolverConfig(
  text: string,
  env: Record<string, string | undefined>,
  localHostname: string,
): ResolverConfig {
  const lines = splitIntoFields(text, /[#;].*/);
  const searchLine = lines.findLast(([keyword]) => keyword === 'search' || keyword === 'domain');
  const domains = env.LOCALDOMAIN?.split(/\s+/) ??
    searchLine?.slice(1) ?? [localHostname.split('.').slice(1).join('.')];
  const options = [
    ...lines.filter(([keyword]) => keyword === 'options').flat(),
    ...(env.RES_OPTIONS?.split(/\s+/) ?? []),
  ];
  const readOption = (name: keyof typeof OPTION_BOUNDS): number => {
    const { fallback, min, max } = OPTION_BOUNDS[name];
    const option = options.findLast((text) => new RegExp(`^${name}:\\d+$`).test(text));
    return option ? Math.min(Math.max(Number(option.slice(name.length + 1)), min), max) : fallback;
  };
  return {
    searchDomains: domains.map(normalizeHostname).filter((domain) => domain !== ''),
    ndots: readOption('ndots'),
    timeoutMs: readOption('timeout') * 1000,
    attempts: readOption('attempts'),
  };
}

/** Parses hosts(5) into the addresses of each normalized host name. */
export function parseHostsFile(text: string): Map<string, Set<string>> {
  const addressesByHost = new Map<string, Set<string>>();
  for (const [address = '', ...hosts] of splitIntoFields(text, /#.*/)) {
    if (isIP(address) === 0) continue;
    for (const host of hosts)
      addressesByHost.getOrInsertComputed(normalizeHostname(host), () => new Set()).add(address);
  }
  return addressesByHost;
}

/** Whether the `hosts` line of nsswitch.conf(5) has a source other than `files` and `dns`. */
export function hasOtherHostSources(nsswitchText: string): boolean {
  const [, sources = ''] = /^\s*hosts\s*:([^#\n]*)/m.exec(nsswitchText) ?? [];
  return sources.replaceAll(/\[.*?\]|\b(files|dns)\b/g, '').trim() !== '';
}

/** The names to query for `host`, in order. */
export function listQueryNames(host: string, { searchDomains, ndots }: ResolverConfig): string[] {
  if (host.endsWith('.')) return [normalizeHostname(host)];
  const qualifiedNames = searchDomains.map((domain) => `${host}.${domain}`);
  const dotCount = host.split('.').length - 1;
  return dotCount >= ndots ? [host, ...qualifiedNames] : [...qualifiedNames, host];
}

export function normalizeHostname(host: string): string {
  return host.toLowerCase().replace(/\.$/, '');
}

function splitIntoFields(text: string, commentPattern: RegExp): string[][] {
  return text.split('\n').map((line) => line.replace(commentPattern, '').trim().split(/\s+/));
}
