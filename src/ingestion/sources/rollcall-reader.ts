import { z } from 'zod';
import { VISIBILITIES } from '../../domain/agents/agent.js';
import type { Card } from '../../domain/cards/card.js';
import { withDeclaredCapabilities } from '../../domain/cards/declared-capabilities.js';
import { appendPath } from '../../domain/cards/urls.js';
import { labelSchema } from '../../platform/http/schemas.js';
import { deprecationSchema, trafficSplitSchema } from '../registration/management.schemas.js';
import type { SourceHttp } from './source-http.js';
import {
  assertAgentCountWithinLimit,
  MAX_AGENTS_PER_SOURCE,
  type Catalog,
  type RemoteAgent,
  type RemoteInstance,
  type Source,
} from './source.js';

const PAGE_SIZE = 500;
const MAX_PAGES = (4 * MAX_AGENTS_PER_SOURCE) / PAGE_SIZE;
const MAX_INSTANCES_IMPORTED = 100;
const RESTRICTED_REASON = 'The agent is restricted, and scope names are specific to one registry.';

const uint16Schema = z.int().min(0).max(65_535);
const instanceSchema = z.object({
  url: z.string(),
  status: z.string(),
  priority: uint16Schema,
  weight: uint16Schema,
  baseWeight: uint16Schema.optional(),
  cardUrl: z.string().optional(),
});
const agentSchema = z.object({
  id: labelSchema,
  origin: z.unknown().optional(),
  visibility: z.enum(VISIBILITIES),
  cardUrl: z.string(),
  capabilities: z.array(z.string()).optional(),
  trafficSplit: trafficSplitSchema.optional(),
  deprecation: z.object(deprecationSchema.shape).optional(),
  instances: z.array(instanceSchema),
});
const pageSchema = z.object({
  agents: z.array(agentSchema),
  total: z.int(),
  next: z.string().nullable(),
});

type Agent = z.output<typeof agentSchema>;
type Headers = Record<string, string>;

/** Reads another Rollcall's local agents. Excluding its imports prevents cycles between registries. */
export async function readRollcall(http: SourceHttp, source: Source): Promise<Catalog> {
  const headers = await getAuthorizationHeaders(http, source);
  const agents = new Map<string, Agent>();
  const url = buildRemoteUrl(source, 'agents');
  url.searchParams.set('limit', String(PAGE_SIZE));

  for (let pageCount = 0; pageCount < MAX_PAGES; pageCount++) {
    const page = await http.getJson(url, pageSchema, { headers });
    for (const agent of page.agents) agents.set(agent.id, agent);
    assertAgentCountWithinLimit(Math.max(page.total, agents.size));
    if (page.next === null) {
      const ownAgents = [...agents.values()].filter(({ origin }) => !origin);
      const shared = ownAgents.filter(({ visibility }) => visibility !== 'restricted');
      return {
        agents: shared.map((agent) => toRemoteAgent(http, source, agent, headers)),
        isComplete: agents.size === page.total,
        skipped: ownAgents
          .filter(({ visibility }) => visibility === 'restricted')
          .map(({ id }) => ({ name: id, reason: RESTRICTED_REASON, isExpected: true })),
      };
    }
    url.searchParams.set('cursor', page.next);
  }
  throw new Error(`The source has more than ${MAX_PAGES} pages.`);
}

async function getAuthorizationHeaders(
  http: SourceHttp,
  { clientId, secrets }: Source,
): Promise<Headers> {
  if (!clientId || !secrets) return {};
  const form = {
    grant_type: 'client_credentials',
    scope: 'agents:read',
    client_id: clientId,
    client_secret: secrets.clientSecret,
  };
  const url = appendPath(http.base, `oauth2/token${http.base.search}`);
  if (url.searchParams.has('namespace')) url.searchParams.delete('namespace');
  const response = await http.getJson(url, z.object({ access_token: z.string() }), {
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: String(new URLSearchParams(form)),
  });
  return { authorization: `Bearer ${response.access_token}` };
}

/** Keeps the query of the source's URL, which a gateway may require. */
function buildRemoteUrl({ url: sourceUrl, remoteNamespace }: Source, path: string): URL {
  const base = new URL(sourceUrl);
  const url = appendPath(base, path + base.search);
  if (remoteNamespace) url.searchParams.set('namespace', remoteNamespace);
  return url;
}

function toRemoteAgent(
  http: SourceHttp,
  source: Source,
  agent: Agent,
  headers: Headers,
): RemoteAgent {
  const agentUrl = buildRemoteUrl(source, `agents/${agent.id}`);
  return {
    id: agent.id,
    name: agent.id,
    visibility: agent.visibility,
    rollout: { trafficSplit: agent.trafficSplit, deprecation: agent.deprecation },
    async fetchInstances(loadStoredCard) {
      // With several instances, only `GET /agents/{id}` has the `cardUrl` of each.
      const { instances } =
        agent.instances.length > 1 ? await http.getJson(agentUrl, agentSchema, { headers }) : agent;
      const cards = new Map<string, Card>();
      const remoteInstances: RemoteInstance[] = [];
      for (const {
        url: endpoint,
        priority,
        weight,
        baseWeight,
        cardUrl = agent.cardUrl,
      } of instances
        .filter(({ status }) => status !== 'draining')
        .slice(0, MAX_INSTANCES_IMPORTED)) {
        // `cardUrl` is not requested directly: the token must be sent only to the source's origin.
        const digest = URL.parse(cardUrl)?.searchParams.get('digest') ?? '';
        const url = buildRemoteUrl(source, `agents/${agent.id}/card`);
        url.searchParams.set('digest', digest);
        const card =
          cards.get(digest) ?? (await loadStoredCard(digest)) ?? (await http.getCard(url, headers));
        cards.set(digest, card);
        // An entry lists the capabilities of its own card only. Those that the card lacks are declared.
        const names = cardUrl === agent.cardUrl ? agent.capabilities : undefined;
        const capabilities = withDeclaredCapabilities(card, names).profile.declared?.keys ?? [];
        // `weight` has the source's split applied, which this registry applies itself.
        remoteInstances.push({
          card,
          options: { endpoint, priority, weight: baseWeight ?? weight, capabilities },
        });
      }
      return remoteInstances;
    },
  };
}
