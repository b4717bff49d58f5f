import type { About, Entry } from '../api/types.js';

export interface Snippet {
  label: string;
  text: string;
}

/** Quotes arbitrary `text` as a single POSIX shell word. */
export function quoteShellWord(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Builds discovery examples. The only card data in them is a capability key, which is escaped. */
export function buildSnippets(
  { id, capabilities: [capability], visibility }: Pick<Entry, 'id' | 'capabilities' | 'visibility'>,
  { url, dns }: About,
): Snippet[] {
  const buildCurlCommand = (path: string): string =>
    `curl -H "Authorization: Bearer $(rollcall token)" ${quoteShellWord(url + path)}`;
  const server = quoteShellWord(`@${new URL(url).hostname.replace(/^\[|\]$/g, '')}`);
  const buildDigCommand = (name: string, type: string): string =>
    `dig ${server} -p ${dns.port} ${quoteShellWord(`${name}.${dns.zone}`)} ${type}`;
  const isInDns = visibility !== 'restricted';
  const capabilityLiteral = JSON.stringify(capability);

  const snippets: [label: string, text: string | false | undefined][] = [
    ['Get its card', buildCurlCommand(`/agents/${id}/card`)],
    [
      'Find healthy agents like it',
      capability &&
        buildCurlCommand(`/agents?capability=${encodeURIComponent(capability)}&status=healthy`),
    ],
    ['Look it up in DNS', isInDns && buildDigCommand(id, 'SVCB')],
    [
      'Find agents like it in DNS',
      isInDns && capability && buildDigCommand(`_a2a._tcp.${capability}`, 'SRV'),
    ],
    [
      'TypeScript',
      capability &&
        `import { find } from 'a2a-rollcall-client';\n\nconst agents = await find(${capabilityLiteral});\nconsole.log(agents.map((agent) => agent.url));`,
    ],
    [
      'Python',
      capability &&
        `from a2a_rollcall import find\n\nagents = await find(${capabilityLiteral})\nprint([agent.url for agent in agents])`,
    ],
  ];
  return snippets.flatMap(([label, text]) => (text ? { label, text } : []));
}
