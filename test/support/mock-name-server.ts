import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIP } from 'node:net';
import dns2 from 'dns2';

const { Packet } = dns2;
const NXDOMAIN = 3;

/** A DNS server on loopback. It drops queries for names that start with `slow`. */
export class MockNameServer {
  /** The name of each A query, in order of arrival. */
  readonly queriedNames: string[] = [];
  private readonly socket = createSocket('udp4');

  /** `records` maps a name to its addresses, or to a response code. Other names get NXDOMAIN. */
  static async start(
    records: Record<string, string[] | number>,
    port = 0,
  ): Promise<MockNameServer> {
    const server = new MockNameServer();
    server.socket.on('message', (message, client) => {
      const request = Packet.parse(message);
      const [question] = request.questions;
      if (!question) return;
      const name = question.name.toLowerCase();
      if (question.type === Packet.TYPE.A) server.queriedNames.push(name);
      if (name.startsWith('slow')) return;

      const response = new Packet();
      const record = records[name] ?? NXDOMAIN;
      const rcode = typeof record === 'number' ? record : 0;
      Object.assign(response.header, { id: request.header.id, qr: 1, rd: 1, ra: 1, rcode });
      response.questions.push(question);
      for (const address of typeof record === 'number' ? [] : record) {
        if (question.type === (isIP(address) === 4 ? Packet.TYPE.A : Packet.TYPE.AAAA))
          response.answers.push(Packet.createResourceFromQuestion(question, { ttl: 5, address }));
      }
      server.socket.send(response.toBuffer(), client.port, client.address);
    });
    await once(server.socket.bind(port, '127.0.0.1'), 'listening');
    return server;
  }

  get address(): string {
    return `127.0.0.1:${this.socket.address().port}`;
  }

  stop(): void {
    this.socket.close();
  }
}
