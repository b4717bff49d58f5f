import { Injectable } from '@nestjs/common';
import type { ResponseCode } from './wire/codes.js';
import type { Transport } from './wire/response.js';

/** Totals since the process started. */
@Injectable()
export class DnsCounters {
  /** Queries answered, by transport and response code. A transfer counts once. */
  readonly queries: Record<Transport, Partial<Record<ResponseCode, number>>> = { udp: {}, tcp: {} };
  /** UDP queries over the rate limit: dropped, or answered with an empty truncated response. */
  readonly rateLimited = { dropped: 0, truncated: 0 };

  countQuery(transport: Transport, code: ResponseCode): void {
    const counts = this.queries[transport];
    counts[code] = (counts[code] ?? 0) + 1;
  }
}
