import { Api, assertSuccess } from '../../test/support/api.js';
import { Daemon } from '../../test/support/daemon.js';
import { findFreePort } from '../../test/support/ports.js';
import { AGENTS_PER_CAPABILITY, getCapabilityName, sendRequests } from './fleet.js';
import { SERVER_CORE } from './environment.js';

const REGISTER_PATH = '/v1/catalog/register';

/** One durable Consul server on loopback, pinned to `SERVER_CORE`, with its DNS cache enabled. */
export class Consul {
  private constructor(
    readonly daemon: Daemon,
    readonly api: Api,
    readonly dnsPort: number,
  ) {}

  /** `extraConfig` is added to the agent's configuration file. */
  static async with<T>(measure: (consul: Consul) => Promise<T>, extraConfig = {}): Promise<T> {
    const consul = await Consul.start(extraConfig);
    try {
      return await measure(consul);
    } finally {
      await consul.daemon.stop();
    }
  }

  private static async start(extraConfig: object): Promise<Consul> {
    const ports = {
      http: await findFreePort(),
      dns: await findFreePort(),
      server: await findFreePort(),
      serf_lan: await findFreePort(),
      serf_wan: -1,
    };
    const config = {
      server: true,
      bootstrap: true,
      node_name: 'bench',
      bind_addr: '127.0.0.1',
      client_addr: '127.0.0.1',
      ports,
      disable_update_check: true,
      log_level: 'err',
      performance: { raft_multiplier: 1 },
      dns_config: { allow_stale: true, use_cache: true, only_passing: true },
      ...extraConfig,
    };
    const api = new Api(`http://127.0.0.1:${ports.http}`);
    const daemon = await Daemon.start({
      files: (directory) => ({
        'consul.json': JSON.stringify({ ...config, data_dir: `${directory}/data` }),
      }),
      command: (directory) => [
        'taskset',
        '-c',
        SERVER_CORE,
        'consul',
        'agent',
        `-config-file=${directory}/consul.json`,
      ],
      check: async () => {
        if (!assertSuccess(await api.get('/v1/status/leader')))
          throw new Error('Consul has no Raft leader');
      },
    });
    return new Consul(daemon, api, ports.dns);
  }

  async register(index: number, fleetSize: number, weight = 1): Promise<void> {
    assertSuccess(
      await this.api.put(REGISTER_PATH, buildCatalogRegistration(index, fleetSize, weight)),
    );
  }

  /** Registers `count` agents with a concurrency of 32, and returns the registrations per second. */
  async registerFleet(count: number): Promise<number> {
    const bodies = Array.from({ length: count }, (_, index) =>
      buildCatalogRegistration(index, count),
    );
    return (await sendRequests(this.api, 'PUT', REGISTER_PATH, bodies)).perSecond;
  }
}

/**
 * Consul's equivalent of an agent: a node with one service, named after the capability, and no
 * card.
 */
function buildCatalogRegistration(index: number, fleetSize: number, weight = 1): object {
  const id = `agent-${index}`;
  const host = `${id}.example.com`;
  return {
    Node: id,
    Address: host,
    Service: {
      ID: id,
      Service: getCapabilityName(index % (fleetSize / AGENTS_PER_CAPABILITY)),
      Address: host,
      Port: 443,
      Weights: { Passing: weight, Warning: 1 },
    },
    Check: { CheckID: id, Name: 'alive', ServiceID: id, Status: 'passing' },
  };
}
