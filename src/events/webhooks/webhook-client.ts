import { Injectable } from '@nestjs/common';
import { getErrorMessage } from '../../common/problem.js';
import { toPrintable } from '../../common/text.js';
import { isSuccessStatus, parseRetryAfterMs } from '../../health/probe-outcome.js';
import type { Change } from '../../platform/change-log/change.js';
import { Settings } from '../../platform/config/settings.js';
import { OPERATOR } from '../../platform/outbound/credential.js';
import { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { toAuditEvent } from '../audit/audit-event.js';
import { buildSlackMessage } from './slack-message.js';
import { buildSignatureHeaders, type Webhook } from './webhook.js';

/** Standard Webhooks recommends 15 to 30 s. */
const DELIVERY_TIMEOUT_MS = 30_000;
const MAX_RETRY_AFTER_MS = 3_600_000;

export interface DeliveryResult {
  /** Undefined on success. */
  error?: string;
  retryAfterSeconds?: number;
  /** True for 410, with which the receiver unsubscribes. */
  isGone?: boolean;
}

/** Makes one attempt to deliver a change. */
@Injectable()
export class WebhookClient {
  constructor(
    private readonly outbound: OutboundClient,
    private readonly settings: Settings,
  ) {}

  async postChange(
    { secrets, namespace, format }: Webhook,
    change: Change,
  ): Promise<DeliveryResult> {
    const data = toAuditEvent(change);
    const body = JSON.stringify(
      format === 'slack'
        ? buildSlackMessage(data, this.settings.publicUrl)
        : { type: change.action, timestamp: change.at, data },
    );
    try {
      const { status, headers } = await this.outbound.request({
        url: new URL(secrets.url),
        headers: {
          'content-type': 'application/json',
          ...buildSignatureHeaders(secrets.key, data.id, body, Date.now()),
        },
        body,
        timeoutMs: DELIVERY_TIMEOUT_MS,
        maxBytes: 0,
        onBehalfOf: OPERATOR,
        namespace,
      });
      if (isSuccessStatus(status)) return {};
      return {
        error: `HTTP ${status}`,
        retryAfterSeconds: parseRetryAfterMs(headers, Date.now(), MAX_RETRY_AFTER_MS) / 1000,
        isGone: status === 410,
      };
    } catch (error) {
      return { error: toPrintable(getErrorMessage(error)) || 'The request failed.' };
    }
  }
}
