import ipaddr from 'ipaddr.js';
import { Settings } from '../../src/platform/config/settings.js';
import { getEgressRejection } from '../../src/platform/outbound/egress-rule.js';
import { findFreePort } from './ports.js';

type Variables = Record<string, string>;

/**
 * True if `ROLLCALL_EGRESS_ALLOW` allows `url` when its host has a private address. Opens no
 * connection.
 */
export function isEgressAllowed({ ROLLCALL_EGRESS_ALLOW }: Variables, url: string): boolean {
  const { egress } = new Settings({ ROLLCALL_EGRESS_ALLOW });
  return !getEgressRejection(egress, new URL(url).hostname, ipaddr.parse('10.1.2.3'));
}

/** Maps container ports to free loopback ports, so that local processes can simulate containers. */
export class ContainerPortMap {
  private constructor(private readonly ports: Record<string, number>) {}

  static async create(): Promise<ContainerPortMap> {
    return new ContainerPortMap({
      7400: await findFreePort(),
      7453: await findFreePort(),
      8080: await findFreePort(),
    });
  }

  get url(): string {
    return this.rewriteAddresses('http://rollcall:7400');
  }

  get dnsPort(): number {
    return this.ports[7453] as number;
  }

  get agentPort(): number {
    return this.ports[8080] as number;
  }

  /** Replaces each container's `host:port` in `value` with its loopback address. */
  rewriteAddresses(value: string): string {
    return value
      .replace(/^0\.0\.0\.0$/, '127.0.0.1')
      .replaceAll(/[\w.-]+:(7400|7453|8080)/g, (_, port) => `127.0.0.1:${this.ports[port]}`);
  }

  rewriteEnv(variables: Variables): Variables {
    return {
      ...Object.fromEntries(
        Object.entries(variables).map(([name, value]) => [name, this.rewriteAddresses(value)]),
      ),
      ROLLCALL_HTTP_PORT: String(this.ports[7400]),
      ROLLCALL_DNS_PORT: String(this.dnsPort),
      // Restricts egress to loopback. `isEgressAllowed` tests the deployed allowlist.
      ROLLCALL_EGRESS_ALLOW: '127.0.0.0/8',
    };
  }
}
