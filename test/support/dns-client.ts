import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import dns2 from 'dns2';

export const ZONE = 'agents.internal';
export const TYPES = { ...dns2.Packet.TYPE, SVCB: 64, IXFR: 251 };
const RESPONSE_TIMEOUT_MS = 20_000;

type Parsed = ReturnType<typeof JSON.parse>;
export type TypeName = keyof typeof TYPES;

export interface QueryOptions {
  id?: number;
  /** The advertised UDP payload size. If undefined, the query has no OPT record. */
  edns?: number;
  ednsVersion?: number;
  opcode?: number;
  class?: number;
  /** The client's SOA serial, for IXFR. */
  serial?: number;
}

export interface DnsResponse {
  bytes: Buffer;
  code: string;
  header: Parsed;
  questions: Parsed[];
  answers: Parsed[];
  authorities: Parsed[];
  /** Without the OPT record. */
  additionals: Parsed[];
  opt?: Parsed;
}

/** `name` is relative to `ZONE` unless it ends in a dot. The empty name is the zone apex. */
export function encodeQuery(
  name: string,
  type: TypeName | number,
  options: QueryOptions = {},
): Buffer {
  const { Packet } = dns2 as Parsed;
  const packet = new Packet();
  Object.assign(packet.header, { id: options.id ?? 7400, opcode: options.opcode ?? 0, rd: 1 });
  packet.questions.push({
    name: name.endsWith('.') ? name : `${name}.${ZONE}`,
    type: typeof type === 'number' ? type : TYPES[type],
    class: options.class ?? 1,
  });
  if (options.serial !== undefined) {
    const timers = { refresh: 0, retry: 0, expiration: 0, minimum: 0 };
    const soa = { primary: '', admin: '', serial: options.serial, ...timers };
    packet.authorities.push({ name: ZONE, type: TYPES.SOA, class: 1, ttl: 0, ...soa });
  }
  if (options.edns !== undefined) {
    const ttl = (options.ednsVersion ?? 0) << 16;
    packet.additionals.push({ name: '', type: TYPES.EDNS, class: options.edns, ttl, rdata: [] });
  }
  return packet.toBuffer();
}

/** Decodes with dns2, which shares no code with the server's encoder. Throws on a parse error. */
export function decodeResponse(bytes: Buffer): DnsResponse {
  const { errors, header, questions, answers, authorities, additionals } = dns2.Packet.parse(bytes);
  if (errors[0]) throw errors[0];
  return {
    bytes,
    code: Object.entries(dns2.Packet.RCODE).find(([, code]) => code === header.rcode)?.[0] ?? '',
    header,
    questions,
    answers,
    authorities,
    additionals: additionals.filter(({ type }) => type !== TYPES.EDNS),
    opt: additionals.find(({ type }) => type === TYPES.EDNS),
  };
}

export function formatSrvRecord({ priority, weight, port, target }: Parsed): string {
  return `${priority} ${weight} ${port} ${target}`;
}

export function frameMessage(message: Buffer): Buffer {
  return Buffer.concat([Buffer.of(message.length >> 8, message.length & 0xff), message]);
}

/** Reads every response on `socket` until the server closes it. */
export async function readResponsesUntilClosed(socket: Socket): Promise<DnsResponse[]> {
  let remaining = Buffer.concat(await socket.toArray());
  const responses: DnsResponse[] = [];
  while (remaining.length > 0) {
    const end = 2 + remaining.readUInt16BE(0);
    responses.push(decodeResponse(remaining.subarray(2, end)));
    remaining = remaining.subarray(end);
  }
  return responses;
}

/** Queries one loopback server from the loopback address `source`. */
export class DnsClient {
  constructor(
    readonly port: number,
    readonly source = '127.0.0.1',
    readonly host = isIP(source) === 6 ? '::1' : '127.0.0.1',
  ) {}

  queryUdp(name: string, type: TypeName | number, options?: QueryOptions): Promise<DnsResponse> {
    return this.exchange(encodeQuery(name, type, options));
  }

  async queryTcp(
    name: string,
    type: TypeName | number,
    options?: QueryOptions,
  ): Promise<DnsResponse> {
    const [response] = await this.queryTcpStream(name, type, options);
    if (!response) throw new Error('The connection closed without a response');
    return response;
  }

  /** Returns all response messages to one TCP query. */
  queryTcpStream(
    name: string,
    type: TypeName | number,
    options?: QueryOptions,
  ): Promise<DnsResponse[]> {
    return readResponsesUntilClosed(
      this.connect().end(frameMessage(encodeQuery(name, type, options))),
    );
  }

  /** Returns the SRV records of `capability`, formatted and sorted. */
  async querySrv(capability: string): Promise<string[]> {
    const { answers } = await this.queryTcp(`_a2a._tcp.${capability}`, 'SRV');
    return answers.map(formatSrvRecord).sort();
  }

  async getSerial(): Promise<number> {
    return (await this.queryUdp('', 'SOA')).answers[0].serial;
  }

  connect(): Socket {
    return connect({ host: this.host, port: this.port, localAddress: this.source, noDelay: true });
  }

  /** Sends `packets` in order from one UDP socket, and returns the first response. */
  async exchange(...packets: Buffer[]): Promise<DnsResponse> {
    const socket = createSocket(isIP(this.source) === 6 ? 'udp6' : 'udp4');
    try {
      await once(socket.bind(0, this.source), 'listening');
      socket.connect(this.port, this.host);
      await once(socket, 'connect');
      for (const packet of packets) socket.send(packet);
      const [response] = await once(socket, 'message', {
        signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS),
      });
      return decodeResponse(response);
    } finally {
      socket.close();
    }
  }
}
