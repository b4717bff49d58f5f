import { Injectable } from '@nestjs/common';

/** Totals since this replica started. */
@Injectable()
export class AccessCounters {
  /** Rejected credentials, by kind. A request without a token is not counted. */
  readonly failures = { secret: 0, token: 0, certificate: 0 };
  /** The number of 429 responses. */
  rateLimited = 0;
}
