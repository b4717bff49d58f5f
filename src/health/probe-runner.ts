import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { getProbeStatus, getProbeUrl } from '../domain/agents/health.js';
import { getNamespace } from '../domain/agents/namespace.js';
import { isA2aBinding } from '../domain/cards/card.js';
import { isBareAddress, toEndpointUrl } from '../domain/cards/urls.js';
import type { InstanceView } from '../registry/agent-view.js';
import { CardFetcher, type RequestOptions } from '../platform/outbound/card-fetcher.js';
import { OutboundClient } from '../platform/outbound/outbound-client.js';
import { OutboundError } from '../platform/outbound/outbound-error.js';
import type { OutboundResponse, OutboundRequest } from '../platform/outbound/outbound-request.js';
import { buildTaskRequest, getOtherVersion } from './a2a-request.js';
import { createWrongVersionOutcome, evaluateA2aResponse } from './a2a-response.js';
import type { CardCheck } from './card-check.js';
import { CardChecker, getRegisteredCardUrl, isRegisteredCardSufficient } from './card-checker.js';
import {
  applyCardEvidence,
  CARD_SERVED,
  describeServedCard,
  evaluateCardProbeFailures,
} from './card-evidence.js';
import { createFailure, evaluateHttpResponse, type ProbeOutcome } from './probe-outcome.js';

const MAX_RESPONSE_BYTES = 256 * 1024;

export interface ProbeResult extends Pick<
  ProbeOutcome,
  'passed' | 'reason' | 'message' | 'retryAfterMs'
> {
  /** Of the probe's first request. */
  latencyMs: number;
}

/** Runs a single probe of the instance's configured type, with a card check if one is due. */
@Injectable()
export class ProbeRunner {
  constructor(
    private readonly outbound: OutboundClient,
    private readonly cards: CardFetcher,
    private readonly cardChecker: CardChecker,
  ) {}

  async runProbe(
    instance: InstanceView,
    check: CardCheck,
    timeoutMs: number,
  ): Promise<ProbeResult> {
    const options = {
      timeoutMs,
      onBehalfOf: instance.principal,
      namespace: getNamespace(instance.record.agentId),
      isPolling: true,
    };
    let durationMs = 0;
    const onDuration = (requestMs: number): void => void (durationMs += requestMs);
    const firstOutcome = await this.sendProbe(instance, { ...options, onDuration }).catch(
      toNetworkFailure,
    );
    const latencyMs = Math.round(durationMs);

    const outcome =
      (await this.findVersionMismatch(instance, check, firstOutcome, options)) ?? firstOutcome;
    const { passed, reason, message, retryAfterMs } =
      (outcome.passed || outcome.isUndecided) && needsCardCheck(instance)
        ? await this.cardChecker.checkOutcome(instance, check, outcome, options)
        : outcome;
    if (retryAfterMs !== undefined) {
      const isHealthy = getProbeStatus(instance.record).health === 'healthy';
      return { passed: isHealthy, reason, message, latencyMs, retryAfterMs };
    }
    if (!passed) check.invalidate();
    return { passed, reason, message, latencyMs };
  }

  private async sendProbe(instance: InstanceView, options: RequestOptions): Promise<ProbeOutcome> {
    const { probe, record, lease } = instance;
    if (probe === 'a2a') return this.queryTask(instance, lease.protocols[0].version, options);
    const url = getProbeUrl(probe, record.url, lease.cardUrl) as URL;
    if (probe === 'card') return this.runCardProbe(instance, url, options);
    const { status, headers } = await this.outbound.request({ url, ...options, maxBytes: 0 });
    return evaluateHttpResponse(status, headers);
  }

  /** Returns `wrong_protocol_version` if the other version passes where `outcome` did not. */
  private async findVersionMismatch(
    instance: InstanceView,
    check: CardCheck,
    outcome: ProbeOutcome,
    options: RequestOptions,
  ): Promise<ProbeOutcome | undefined> {
    if (!outcome.mayBeVersionMismatch) return undefined;
    // An agent that lacks the task method in both versions is not asked again at every probe.
    const { health } = getProbeStatus(instance.record);
    if (outcome.isUndecided && !check.isRequired(outcome, health)) return undefined;

    const [{ version }] = instance.lease.protocols;
    const otherVersion = getOtherVersion(version);
    const other = await this.queryTask(instance, otherVersion, options).catch(toNetworkFailure);
    return other.passed && !other.isUndecided
      ? createWrongVersionOutcome(version, `it answers in ${otherVersion}`)
      : undefined;
  }

  private async queryTask(
    { record, lease, card }: InstanceView,
    version: string,
    options: RequestOptions,
  ): Promise<ProbeOutcome> {
    const [{ binding: declaredBinding }] = lease.protocols;
    const binding = isA2aBinding(declaredBinding) ? declaredBinding : 'JSONRPC';
    const url = toEndpointUrl(record.url);
    const query = { binding, url, version, tenant: record.tenant, taskId: randomUUID() };
    const request = {
      maxBytes: MAX_RESPONSE_BYTES,
      followRedirects: true,
      ...buildTaskRequest(query),
      ...options,
    };
    const response = await (binding === 'GRPC'
      ? this.sendGrpc(request, isBareAddress(record.url))
      : this.outbound.request(request));
    return evaluateA2aResponse(query, response, card.profile.declaresSecurity);
  }

  /**
   * `host:port` does not specify TLS, so if `mayUseTls` is true, a plaintext request that fails at
   * the connection level is retried over TLS.
   */
  private async sendGrpc(request: OutboundRequest, mayUseTls: boolean): Promise<OutboundResponse> {
    try {
      return await this.outbound.requestHttp2(request);
    } catch (error) {
      const isConnectionFailure =
        error instanceof OutboundError &&
        ['connection_closed', 'network_error'].includes(error.failure);
      if (!mayUseTls || !isConnectionFailure || request.url.protocol === 'https:') throw error;
      return this.outbound.requestHttp2({
        ...request,
        url: new URL(request.url.href.replace(/^http/, 'https')),
      });
    }
  }

  private async runCardProbe(
    instance: InstanceView,
    url: URL,
    options: RequestOptions,
  ): Promise<ProbeOutcome> {
    const isInline = instance.lease.cardUrl === null;
    const result = await (isInline
      ? this.cards.find(url, options)
      : this.cards.fetch(url, options));
    if ('card' in result) {
      // A card on another host says nothing about who answers at the endpoint.
      if (!isInline && !getRegisteredCardUrl(instance)) return CARD_SERVED;
      const evidence = this.cardChecker.evaluateRegisteredCard(instance, result);
      return evidence.kind === 'absent'
        ? createFailure('card_not_found', describeServedCard(result))
        : applyCardEvidence(CARD_SERVED, evidence);
    }
    return evaluateCardProbeFailures('failures' in result ? result.failures : [result]);
  }
}

/**
 * The `card` probe is its own check, unless it fetches another path at the endpoint's origin. An
 * HTTP probe of another host may have been chosen so that the endpoint receives no request.
 */
function needsCardCheck(instance: InstanceView): boolean {
  const { probe, record } = instance;
  if (probe === 'card')
    return getRegisteredCardUrl(instance) !== undefined && !isRegisteredCardSufficient(instance);
  if (typeof probe === 'string') return probe === 'a2a';
  return getProbeUrl(probe, record.url, null)?.hostname === toEndpointUrl(record.url).hostname;
}

function toNetworkFailure(error: unknown): ProbeOutcome {
  if (!(error instanceof OutboundError)) throw error;
  return createFailure(error.failure, error.message);
}
