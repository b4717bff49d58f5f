import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { Inject, Injectable } from '@nestjs/common';
import dns2 from 'dns2';
import type { HostAndPort } from '../../domain/cards/urls.js';
import { isLoopbackHost } from '../../common/networks.js';
import { getErrorMessage } from '../../common/problem.js';
import { Settings } from '../../platform/config/settings.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { CLASS, RCODE, TYPE } from '../wire/codes.js';
import { readSignedMessage } from '../wire/tsig-record.js';
import { signRequest, TSIG_ERROR, verifyResponse } from '../wire/tsig.js';
import { Apex } from '../zone/apex.js';

/** Changes within one interval share a NOTIFY, and so a transfer. */
const NOTIFY_INTERVAL_MS = 1000;
const RESPONSE_TIMEOUT_MS = 2000;
/** The intervals after a new serial in which it is sent: once, and 5 retries (RFC 1996, 3.6). */
const ATTEMPT_INTERVALS = new Set([0, 1, 3, 7, 15, 31]);
const NOTIFY_OPCODE = 4;

interface SecondaryState {
  serial?: number;
  /** The number of intervals since `serial` changed. */
  intervalCount: number;
  hasResponded: boolean;
  /** The cause of the last failure, so that a repeated one is logged once. */
  failure?: string;
}

/**
 * Sends NOTIFY to each secondary when the serial changes (RFC 1996). Any response ends the retries,
 * NOTIMP included (3.12).
 */
@Injectable()
export class Notifier {
  constructor(
    private readonly settings: Settings,
    private readonly scheduler: Scheduler,
    private readonly apex: Apex,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    for (const secondary of settings.dns.notify) {
      const state: SecondaryState = { intervalCount: 0, hasResponded: false };
      scheduler.repeat(`notify ${secondary.host} port ${secondary.port}`, NOTIFY_INTERVAL_MS, () =>
        this.notifyIfDue(secondary, state),
      );
    }
  }

  private async notifyIfDue(secondary: HostAndPort, state: SecondaryState): Promise<void> {
    const { serial } = this.apex;
    if (serial !== state.serial)
      Object.assign(state, { serial, intervalCount: 0, hasResponded: false });
    if (state.hasResponded || !ATTEMPT_INTERVALS.has(state.intervalCount++)) return;

    let failure: string | undefined;
    try {
      failure = await this.sendNotify(secondary);
      state.hasResponded = true;
    } catch (error) {
      if (this.scheduler.signal.aborted) return;
      failure = getErrorMessage(error);
    }
    if (failure === state.failure) return;
    state.failure = failure;
    const subject = `NOTIFY to ${secondary.host} port ${secondary.port}`;
    if (failure) this.logger.warn({ secondary }, `${subject} failed: ${failure}.`);
    else this.logger.info({ secondary }, `${subject} succeeded.`);
  }

  /** Returns a description of an error response. Throws if no valid response arrives. */
  private async sendNotify(secondary: HostAndPort): Promise<string | undefined> {
    const { zone, tsigKeys } = this.settings.dns;
    const request = new dns2.Packet();
    Object.assign(request.header, { id: dns2.Packet.uuid(), opcode: NOTIFY_OPCODE, aa: 1 });
    request.questions.push(new dns2.Packet.Question(zone, TYPE.SOA, CLASS.IN));
    const [key] = tsigKeys;
    const signed = key && signRequest(request.toBuffer(), key);

    const response = await this.exchangePacket(signed?.packet ?? request.toBuffer(), secondary);
    const { id, qr, rcode } = dns2.Packet.parse(response).header;
    if (id !== request.header.id || !qr) throw new Error('the response is for another request');
    // A secondary that rejects the key or the opcode cannot sign its response.
    if (rcode !== RCODE.NOERROR) return describeErrorResponse(response, rcode);
    const error = key && signed && verifyResponse(response, key, signed.mac);
    if (error) throw new Error(`the response has no valid signature of "${key.name}" (${error})`);
    return undefined;
  }

  private async exchangePacket(packet: Buffer, { host, port }: HostAndPort): Promise<Buffer> {
    const socket = createSocket(isIP(host) === 6 ? 'udp6' : 'udp4');
    const timeout = setTimeout(
      () => socket.emit('error', new Error(`no response within ${RESPONSE_TIMEOUT_MS} ms`)),
      RESPONSE_TIMEOUT_MS,
    );
    try {
      const { signal } = this.scheduler;
      await once(socket.bind(0, this.getSourceAddress(host)), 'listening', { signal });
      socket.connect(port, host);
      await once(socket, 'connect', { signal });
      socket.send(packet);
      const [response] = (await once(socket, 'message', { signal })) as [Buffer];
      return response;
    } finally {
      clearTimeout(timeout);
      socket.close();
    }
  }

  /**
   * A secondary accepts NOTIFY only from its primary's address, so this returns `settings.host` if
   * `secondary` is reachable from it.
   */
  private getSourceAddress(secondary: string): string | undefined {
    const { host } = this.settings;
    const canReach =
      isIP(host) === isIP(secondary) && isLoopbackHost(host) === isLoopbackHost(secondary);
    return canReach ? host : undefined;
  }
}

function describeErrorResponse(response: Buffer, rcode: number): string {
  const tsigError = readSignedMessage(response)?.tsig.error;
  const suffix = tsigError ? `, with the TSIG error ${getCodeName(TSIG_ERROR, tsigError)}` : '';
  return `the response code is ${getCodeName(RCODE, rcode)}${suffix}`;
}

function getCodeName(codes: Record<string, number>, code: number): string {
  return Object.keys(codes).find((name) => codes[name] === code) ?? String(code);
}
