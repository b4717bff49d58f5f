import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { Inject, Injectable } from '@nestjs/common';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { DnsClients } from './dns-clients.js';
import { Responder } from './responder.js';

/** Buffers queries while the event loop is blocked. The kernel may allocate less. */
const RECEIVE_BUFFER_BYTES = 2 * 1024 * 1024;
const MAX_QUEUED_RESPONSES = 10_000;
/** Port 0 is not a valid destination. Echo, daytime, chargen and time would cause a packet loop. */
const IGNORED_PORTS = new Set([0, 7, 13, 19, 37]);

@Injectable()
export class UdpListener {
  private socket?: Socket;
  private sendQueue: { response: Buffer; destination: RemoteInfo }[] = [];

  constructor(
    private readonly responder: Responder,
    private readonly clients: DnsClients,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async listen(host: string, port: number): Promise<void> {
    const family = isIP(host);
    const socket = createSocket({
      type: family === 6 ? 'udp6' : 'udp4',
      // Every destination is an IP address, and the default lookup delays each send by a tick.
      lookup: (address, _options, callback) => callback(null, address, family),
    });
    this.socket = socket;
    socket.on('message', (packet, source) => this.handlePacket(packet, source));
    const listening = once(socket, 'listening');
    socket.bind(port, host);
    await listening;
    socket.on('error', (error) => this.logger.warn({ err: error }, 'The DNS socket had an error'));
    socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
  }

  close(): void {
    this.socket?.close();
    this.socket = undefined;
  }

  private handlePacket(packet: Buffer, source: RemoteInfo): void {
    if (IGNORED_PORTS.has(source.port)) return;
    const response = this.responder.handleUdpQuery(packet, this.clients.getClient(source.address));
    if (response && this.sendQueue.push({ response, destination: source }) === 1)
      setImmediate(() => this.flushResponses());
  }

  /**
   * Node reads a few dozen packets per event loop iteration. Batching the sends saves 10% of the
   * time.
   */
  private flushResponses(): void {
    const { sendQueue, socket } = this;
    this.sendQueue = [];
    if (!socket || socket.getSendQueueCount() >= MAX_QUEUED_RESPONSES) return;
    for (const { response, destination } of sendQueue)
      socket.send(response, destination.port, destination.address);
  }
}
