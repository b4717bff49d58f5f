import { LRUCache } from 'lru-cache';
import type { buildConnector, Pool } from 'undici';
import { sha256 } from '../../common/text.js';
import type { TlsMaterial } from '../../common/tls-material.js';
import { Connector, type Route } from './connector.js';
import { OriginPools, type KeepAliveBudget } from './origin-pools.js';
import { TlsSessionCache } from './tls-session-cache.js';

const MAX_PRIVATE_PARTITIONS = 1000;
/** With `MAX_SESSION_AGE_MS`, bounds the time until a new certificate or address is noticed. */
export const MAX_CONNECTION_AGE_MS = 2 * 60_000;

export interface ConnectionOptions extends Route {
  /** The maximum number of origins with an idle connection. */
  keepAliveOriginCount: number;
  /**
   * True if all requests are idempotent and recur. Connections then stay open for as long as the
   * server allows, and TLS sessions are resumed.
   */
  isForPolling: boolean;
}

interface Partition {
  connector: Connector;
  origins: OriginPools;
}

/**
 * Connection pools, partitioned by TLS material: a connection or a session that presented a client
 * certificate or trusted a private CA must never be reused for a request without that material.
 */
export class ConnectionPools {
  private readonly keepAliveBudget: KeepAliveBudget;
  private readonly sessions?: TlsSessionCache;
  private readonly sharedPartition: Partition;
  private readonly partitionsByDigest = new LRUCache<string, Partition>({
    max: MAX_PRIVATE_PARTITIONS,
    // Lets its requests finish. It rejects only if the pool is already destroyed.
    dispose: ({ origins }) => void origins.close().catch(() => undefined),
  });

  constructor(private readonly options: ConnectionOptions) {
    this.keepAliveBudget = { originCount: options.keepAliveOriginCount };
    if (options.isForPolling) this.sessions = new TlsSessionCache();
    this.sharedPartition = this.createPartition('', {});
  }

  /** Returns a pool of HTTP/1.1 connections. */
  getPool(origin: string, material?: TlsMaterial): Pool {
    return this.getPartition(material).origins.getDispatcher(origin);
  }

  /** For a connection that is opened outside the pools. */
  getConnector(material?: TlsMaterial): Connector {
    return this.getPartition(material).connector;
  }

  async destroy(): Promise<void> {
    const partitions = [this.sharedPartition, ...this.partitionsByDigest.values()];
    await Promise.all(partitions.map(({ origins }) => origins.destroy()));
  }

  private getPartition({ ca, cert, key }: TlsMaterial = {}): Partition {
    if (!ca && !cert) return this.sharedPartition;
    // `cert` determines `key`, so the digest omits `key`.
    const digest = sha256(`${ca}\0${cert}`);
    let partition = this.partitionsByDigest.get(digest);
    if (!partition) {
      partition = this.createPartition(digest, { ca, cert, key });
      this.partitionsByDigest.set(digest, partition);
    }
    return partition;
  }

  private createPartition(id: string, material: TlsMaterial): Partition {
    const connector = new Connector(this.options, id, material, this.sessions);
    const connect: buildConnector.connector = ({ protocol, host }, callback) =>
      void connector.connect(new URL(`${protocol}//${host}`), 'http/1.1').then(
        (socket) => callback(null, socket),
        (error: Error) => callback(error, null),
      );
    const poolOptions = {
      connect,
      allowH2: false,
      clientTtl: MAX_CONNECTION_AGE_MS,
      // Applies if the server sends no Keep-Alive header. The default is 4 seconds.
      keepAliveTimeout: this.options.isForPolling ? MAX_CONNECTION_AGE_MS : undefined,
    };
    return { connector, origins: new OriginPools(poolOptions, this.keepAliveBudget) };
  }
}
