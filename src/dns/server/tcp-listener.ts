import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { getErrorCode } from '../../common/problem.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { DnsClients, type DnsClientInfo } from './dns-clients.js';
import { DnsViewers } from './dns-viewers.js';
import { Responder } from './responder.js';

export const MAX_CONNECTIONS = 1000;
/**
 * External clients must not exhaust the connections of internal ones, nor one network those of
 * other networks.
 */
export const MAX_EXTERNAL_CONNECTIONS = 500;
export const MAX_CONNECTIONS_PER_EXTERNAL_NETWORK = 50;
/**
 * Measured from the last response sent, so that a partial query does not keep a connection open.
 */
export const IDLE_TIMEOUT_MS = 10_000;
const LENGTH_PREFIX_BYTES = 2;

interface Connection {
  /** False if the client is internal to the zone or to any namespace. */
  isExternal: boolean;
  network: string;
}

/** DNS over TCP (RFC 7766). Pipelined queries are answered in order, with backpressure. */
@Injectable()
export class TcpListener {
  private readonly connections = new Map<Socket, Connection>();
  /** A client may half-close the connection after it sends its query. */
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
    this.acceptConnection(socket),
  );

  constructor(
    private readonly responder: Responder,
    private readonly clients: DnsClients,
    private readonly viewers: DnsViewers,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.server.listen(port, host), 'listening');
    this.server.on('error', (error) =>
      this.logger.warn({ err: error }, 'A DNS connection could not be accepted'),
    );
  }

  close(): void {
    this.server.close();
    for (const socket of this.connections.keys()) socket.destroy();
  }

  private acceptConnection(socket: Socket): void {
    const client = this.clients.getClient(socket.remoteAddress ?? '');
    const { isInternal, mayTransfer, network } = client;
    const isExternal =
      !isInternal && !this.viewers.listViewers(client).some((viewer) => viewer.canReadInternal);
    if (isExternal && !mayTransfer && !this.hasExternalCapacity(network))
      return void socket.destroy();

    this.connections.set(socket, { isExternal, network });
    const idleTimer = setTimeout(() => socket.destroy(), IDLE_TIMEOUT_MS);
    this.serveConnection(socket, client, idleTimer)
      .catch((error: unknown) => {
        // Socket errors have a `code` and are expected. Any other error is a bug.
        if (!getErrorCode(error)) this.logger.error({ err: error }, 'A DNS connection failed');
      })
      .finally(() => {
        clearTimeout(idleTimer);
        this.connections.delete(socket);
        socket.destroy();
      });
  }

  private hasExternalCapacity(network: string): boolean {
    const externalClients = [...this.connections.values()].filter(({ isExternal }) => isExternal);
    const sameNetworkClients = externalClients.filter((other) => other.network === network);
    return (
      externalClients.length < MAX_EXTERNAL_CONNECTIONS &&
      sameNetworkClients.length < MAX_CONNECTIONS_PER_EXTERNAL_NETWORK
    );
  }

  private async serveConnection(
    socket: Socket,
    client: DnsClientInfo,
    idleTimer: NodeJS.Timeout,
  ): Promise<void> {
    for await (const packet of readFrames(socket)) {
      const responses = await this.responder.handleTcpQuery(packet, client);
      if (!responses) return;
      for (const response of responses) {
        if (response.length > 0) await writeBytes(socket, toFrame(response));
        idleTimer.refresh();
        // A long pipeline or a transfer must not block other clients.
        await yieldToEventLoop();
      }
    }
  }
}

/** Splits `stream` into length-prefixed messages. */
export async function* readFrames(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let buffered = Buffer.alloc(0);
  for await (const chunk of stream) {
    buffered = Buffer.concat([buffered, chunk]);
    while (buffered.length >= LENGTH_PREFIX_BYTES) {
      const end = LENGTH_PREFIX_BYTES + buffered.readUInt16BE(0);
      if (buffered.length < end) break;
      yield buffered.subarray(LENGTH_PREFIX_BYTES, end);
      buffered = buffered.subarray(end);
    }
  }
}

export function toFrame(message: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(LENGTH_PREFIX_BYTES + message.length);
  message.copy(frame, frame.writeUInt16BE(message.length));
  return frame;
}

function writeBytes(socket: Socket, bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    socket.write(bytes, (error) => (error ? reject(error) : resolve()));
  });
}
