import { readFileSync } from 'node:fs';
import { Daemon } from './daemon.js';
import { waitUntil } from './wait.js';
import { findFreePort } from './ports.js';

/**
 * Starts HAProxy with the configuration in docs/deployment.md, on loopback and with `retries 0`, so
 * that no failure is masked.
 */
export async function startHaproxy(port: number, backends: string[]) {
  const remainingHosts = backends.map((url) => new URL(url).host);
  const statsAddress = `127.0.0.1:${await findFreePort()}`;
  const config = readDocumentedConfig('docs/deployment.md')
    .replace(/bind .*/, `bind 127.0.0.1:${port}\n  retries 0`)
    .replaceAll(/(?<=server \w+ )[\d.]+:\d+/g, () => remainingHosts.shift() ?? '');

  const assertBackendsUp = async () => {
    const rows = await fetchStats(statsAddress);
    if (rows.match(/,UP,.*,L7OK,/g)?.length !== backends.length) throw new Error(rows);
  };
  const daemon = await startDaemon(config, statsAddress, assertBackendsUp);
  return { waitForBackends: () => waitUntil(assertBackendsUp), stop: () => daemon.stop() };
}

/** Starts HAProxy with the `server-template` backend in docs/dns.md, for `capability`. */
export async function startSrvHaproxy(dnsPort: number, capability: string) {
  const address = `127.0.0.1:${await findFreePort()}`;
  const statsAddress = `127.0.0.1:${await findFreePort()}`;
  const config = [
    'defaults\n  mode http\n  timeout connect 10s\n  timeout client 30s\n  timeout server 30s',
    `frontend callers\n  bind ${address}\n  default_backend agents`,
    readDocumentedConfig('docs/dns.md')
      .replace(':7453', `:${dnsPort}`)
      .replace('code-review', capability),
  ].join('\n');
  const daemon = await startDaemon(config, statsAddress, () => fetchStats(statsAddress));
  const waitForServers = (count: number) =>
    waitUntil(async () => {
      const servers = (await fetchStats(statsAddress)).match(/^agents,agent\d+,.*/gm) ?? [];
      expect(servers.filter((row) => !row.includes('MAINT'))).toHaveLength(count);
    });
  return { url: `http://${address}/`, waitForServers, stop: () => daemon.stop() };
}

function readDocumentedConfig(page: string): string {
  return /```haproxy\n(.*?)```/s.exec(readFileSync(page, 'utf8'))?.[1] ?? '';
}

async function fetchStats(statsAddress: string): Promise<string> {
  return (await fetch(`http://${statsAddress}/;csv`)).text();
}

function startDaemon(
  config: string,
  statsAddress: string,
  check: () => Promise<unknown>,
): Promise<Daemon> {
  return Daemon.start({
    files: () => ({
      'haproxy.cfg': `${config}\nlisten stats\n  bind ${statsAddress}\n  stats uri /\n`,
    }),
    command: (directory) => ['haproxy', '-db', '-f', `${directory}/haproxy.cfg`],
    check,
  });
}
