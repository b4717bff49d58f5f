import { Injectable } from '@nestjs/common';
import { Problem, type Warning } from '../../common/problem.js';
import { OutboundClient } from './outbound-client.js';
import { OutboundError } from './outbound-error.js';

const TIMEOUT_MS = 2000;

/** Validates a URL against the egress policy when it is submitted, before any connection to it. */
@Injectable()
export class DestinationCheck {
  constructor(private readonly outbound: OutboundClient) {}

  /**
   * An unresolvable host is only a warning: it may resolve later, and every connection is checked.
   */
  async check(url: URL, field: string, hint = ''): Promise<Warning[]> {
    try {
      await this.outbound.check(url, TIMEOUT_MS);
      return [];
    } catch (error) {
      if (!(error instanceof OutboundError)) throw error;
      if (error.failure === 'egress_forbidden') {
        throw new Problem('egress_forbidden', `${error.message} ${hint}`.trim(), { field });
      }
      return [
        { code: 'host_not_found', path: field, message: `${url.hostname} does not resolve yet.` },
      ];
    }
  }
}
