import { Daemon } from './daemon.js';
import { DnsClient, ZONE } from './dns-client.js';

/** `zoneConfig` is a part of nsd.conf that ends with the zone's clause. */
export type ZoneSource =
  { zoneFile: string } | { zoneConfig: string } | { primaryPort: number; from: string };

/** Starts NSD on loopback and waits until it serves the zone. `launcher` is a command prefix. */
export function startNsd(
  port: number,
  source: ZoneSource,
  launcher: string[] = [],
): Promise<Daemon> {
  const buildConfig = (directory: string): string => `
    server:
      ip-address: 127.0.0.1@${port}
      server-count: 1
      verbosity: 1
      username: ""
      database: ""
      pidfile: ""
      zonesdir: "${directory}"
      xfrdir: "${directory}"
      xfrdfile: "${directory}/xfrd.state"
      zonelistfile: "${directory}/zone.list"
      xfrd-reload-timeout: 0
      rrl-ratelimit: 0
      minimal-responses: yes
    remote-control:
      control-enable: no
    ${buildZoneConfig(source)}
      # Only a NOTIFY can trigger a transfer before the test times out.
      min-refresh-time: 3600
  `;
  return Daemon.start({
    files: (directory) => ({
      'nsd.conf': buildConfig(directory),
      ...('zoneFile' in source && { zone: source.zoneFile }),
    }),
    command: (directory) => [...launcher, 'nsd', '-d', '-c', `${directory}/nsd.conf`],
    check: () => new DnsClient(port).getSerial(),
  });
}

function buildZoneConfig(source: ZoneSource): string {
  if ('zoneConfig' in source) return source.zoneConfig;
  const options =
    'zoneFile' in source
      ? 'zonefile: zone'
      : `request-xfr: 127.0.0.1@${source.primaryPort} NOKEY
        allow-notify: 127.0.0.1 NOKEY
        outgoing-interface: ${source.from}`;
  return `zone:
      name: ${ZONE}
      ${options}`;
}
