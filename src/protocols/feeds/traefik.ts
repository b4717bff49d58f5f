// Dynamic configuration for Traefik's HTTP provider. Names and rules consist only of an agent's
// namespace and id, which are DNS labels, so no agent can match the requests of another.
import { z } from 'zod';
import { sum } from '../../common/collections.js';
import { DEFAULT_NAMESPACE, getAgentId, getNamespace } from '../../domain/agents/namespace.js';
import type { Match } from '../../registry/match.js';
import { listBackends } from './traefik-backends.js';

type Member = [name: string, definition: object];

const sectionSchema = z.record(z.string(), z.looseObject({})).optional();

export const traefikFeedSchema = z.object({
  http: z
    .object({ routers: sectionSchema, services: sectionSchema, middlewares: sectionSchema })
    .optional(),
});

const SECTIONS = { routers: listRouters, services: listServices, middlewares: listMiddlewares };

/** Omits empty objects, for which Traefik would reject the whole document and keep its old routes. */
export function* renderTraefikFeed(listMatches: () => Iterable<Match>): Generator<string> {
  let isEmpty = true;
  for (const [section, listMembers] of Object.entries(SECTIONS)) {
    let prefix = `${isEmpty ? '{"http":{' : '},'}"${section}":{`;
    for (const match of listMatches()) {
      let fragment = '';
      for (const [name, definition] of listMembers(match)) {
        fragment += `${prefix}"${name}":${JSON.stringify(definition)}`;
        prefix = ',';
        isEmpty = false;
      }
      yield fragment;
    }
  }
  yield isEmpty ? '{}' : '}}}';
}

function listRouters(match: Match): Member[] {
  const [name, path] = [getRouteName(match), getRoutePath(match)];
  return [[name, { rule: `Path(\`${path}\`) || PathPrefix(\`${path}/\`)`, service: name }]];
}

function listServices(match: Match): Member[] {
  const name = getRouteName(match);
  const backends = listBackends(match);
  const services = backends.map(({ servers }, index): Member => [
    getBackendName(match, index),
    {
      loadBalancer: { servers, passHostHeader: false },
      middlewares: [getBackendName(match, index)],
    },
  ]);
  // A load balancer without servers responds with 503.
  const [[, onlyService] = [name, { loadBalancer: { passHostHeader: false } }]] = services;
  if (services.length <= 1) return [[name, onlyService]];
  const weightedServices = backends.map(({ servers }, index) => ({
    name: getBackendName(match, index),
    weight: sum(servers.map(({ weight }) => weight)),
  }));
  return [[name, { weighted: { services: weightedServices } }], ...services];
}

/** Each replaces the route's path with a backend's. `preservePath` would turn `/a2a` into `/a2a/`. */
function listMiddlewares(match: Match): Member[] {
  return listBackends(match).map(({ path }, index) => {
    const regex = `^${getRoutePath(match)}${path.endsWith('/') ? '/?' : '(?:/$)?'}`;
    return [
      getBackendName(match, index),
      { replacePathRegex: { regex, replacement: escapeReplacement(path) } },
    ];
  });
}

/** Traefik expands `$1` in a replacement, and fails a request whose path has a malformed escape. */
function escapeReplacement(path: string): string {
  return path.replace(/%(?![\da-f]{2})/gi, '%25').replaceAll('$', () => '$$');
}

function getRoutePath({ view: { agent } }: Match): string {
  const namespace = getNamespace(agent.id);
  const path = `/agents/${getAgentId(agent.id)}`;
  return namespace === DEFAULT_NAMESPACE ? path : `/namespaces/${namespace}${path}`;
}

/** Unique, because a DNS label has no underscore. */
function getRouteName({ view: { agent } }: Match): string {
  return `${getNamespace(agent.id)}_${getAgentId(agent.id)}`;
}

function getBackendName(match: Match, index: number): string {
  return `${getRouteName(match)}_${index}`;
}
