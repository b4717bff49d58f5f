import { Daemon } from './daemon.js';
import { DnsClient } from './dns-client.js';

/** Starts Knot on loopback and waits until it serves the zone that `zoneConfig` defines. */
export function startKnot(port: number, zoneConfig: string): Promise<Daemon> {
  const buildConfig = (directory: string): string => `
server:
  listen: 127.0.0.1@${port}
  rundir: "${directory}"
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
log:
  - target: stderr
    any: info
database:
  storage: "${directory}"
template:
  - id: default
    storage: "${directory}"
    # Only a NOTIFY can trigger a transfer before the test times out.
    refresh-min-interval: 3600
${zoneConfig}`;
  return Daemon.start({
    files: (directory) => ({ 'knot.conf': buildConfig(directory) }),
    command: (directory) => ['knotd', '-c', `${directory}/knot.conf`],
    check: () => new DnsClient(port).getSerial(),
  });
}
