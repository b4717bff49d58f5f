import { Inject, Injectable } from '@nestjs/common';
import { z } from 'zod';
import { REGISTRY_TYPE } from '../../domain/ard/vocabulary.js';
import { assertStorable, parseDocument } from '../../domain/cards/document.js';
import { appendPath } from '../../domain/cards/urls.js';
import { deduplicate } from '../../common/collections.js';
import { getErrorMessage } from '../../common/problem.js';
import { redactUrls } from '../../common/redact-urls.js';
import { Settings } from '../../platform/config/settings.js';
import { validate } from '../../platform/http/validation.js';
import { fetchAndRead } from '../../platform/outbound/fetch-json.js';
import { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { MAX_PAGE_SIZE, type ArdEntry, type ArdQuery, type ArdResult } from './ard.schemas.js';
import { parsePeerResults, type ParsedResults } from './peer-results.js';

const PEER_TIMEOUT_MS = 2000;
const MAX_RESPONSE_BYTES = 2 * 1024 * 1024;

const peerResponseSchema = z.object({ results: z.array(z.unknown()) });

export interface PeerResults {
  /** In the order of ROLLCALL_ARD_PEERS. */
  results: ArdResult[];
  /** One for each peer that failed or returned invalid results. They contain no text of a peer. */
  notices: string[];
}

/** The other registries in ROLLCALL_ARD_PEERS. */
@Injectable()
export class Peers {
  constructor(
    private readonly settings: Settings,
    private readonly outbound: OutboundClient,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  listReferrals(): ArdEntry[] {
    return this.settings.search.ardPeers.map(buildReferral);
  }

  async search(query: ArdQuery): Promise<PeerResults> {
    const responses = await Promise.all(
      this.settings.search.ardPeers.map((peer) => this.searchPeer(peer, query)),
    );
    return {
      results: responses.flatMap(({ results }) => results),
      notices: responses.flatMap(({ notices }) => notices),
    };
  }

  private async searchPeer(peer: URL, query: ArdQuery): Promise<PeerResults> {
    const name = redactUrls(peer.href);
    try {
      const { results, invalidMembers } = await this.fetchResults(peer, query);
      if (invalidMembers.length === 0) return { results, notices: [] };
      const members = deduplicate(invalidMembers).join(', ');
      const notice = `Skipped ${invalidMembers.length} of the results of peer ${name} (missing or invalid: ${members}).`;
      return { results, notices: [notice] };
    } catch (error) {
      this.logger.warn({ peer: name, cause: getErrorMessage(error) }, 'An ARD peer request failed');
      return { results: [], notices: [`The request to peer ${name} failed.`] };
    }
  }

  /**
   * Omits the caller's token, and sets `federation: 'none'` to prevent a query loop between peers.
   */
  private fetchResults(peer: URL, query: ArdQuery): Promise<ParsedResults> {
    return fetchAndRead(
      this.outbound,
      appendPath(peer, `search${peer.search}`),
      ({ body }) => parseResults(body, peer),
      {
        body: JSON.stringify({ query, federation: 'none', pageSize: MAX_PAGE_SIZE }),
        headers: { 'content-type': 'application/json' },
        timeoutMs: PEER_TIMEOUT_MS,
        maxBytes: MAX_RESPONSE_BYTES,
        followRedirects: false,
      },
    );
  }
}

function parseResults(body: Buffer, peer: URL): ParsedResults {
  const { value } = parseDocument(body, 'json');
  assertStorable(value);
  const { results } = validate(peerResponseSchema, value);
  return parsePeerResults(results.slice(0, MAX_PAGE_SIZE), redactUrls(peer.href));
}

/** Every reader sees a referral, so it omits the query parameters that may be secrets. */
function buildReferral(peer: URL): ArdEntry {
  const url = appendPath(peer, 'search');
  const namespace = peer.searchParams.get('namespace');
  if (namespace) url.searchParams.set('namespace', namespace);
  const name = toUrnSegment(`registry-${peer.port}${peer.pathname}/${namespace ?? ''}`);
  return {
    identifier: `urn:air:${toUrnSegment(peer.hostname)}:${name}`,
    displayName: peer.host,
    type: REGISTRY_TYPE,
    url: url.href,
  };
}

function toUrnSegment(text: string): string {
  return (text.match(/[a-z\d.]+/gi) ?? []).join('-');
}
