import type { Warning } from '../../common/problem.js';
import type { Registration } from '../../domain/agents/register.js';
import { toEndpointUrl } from '../../domain/cards/urls.js';

/**
 * An SRV record has only a host and a port. A client that reads the well-known card there learns the
 * rest, and all of a network's agents usually have one scheme, so neither case gets a warning.
 */
export function getSrvWarnings({ endpoint, cardUrl, options }: Registration): Warning[] {
  const { origin, pathname, search } = toEndpointUrl(endpoint.url);
  const omittedParts = [
    ...(pathname === '/' ? [] : ['path']),
    ...(search ? ['query'] : []),
    ...(endpoint.tenant ? ['tenant'] : []),
  ];
  const sourceUrl = cardUrl ?? options.fetchedFrom ?? '';
  const isCardAtOrigin = sourceUrl.startsWith(`${origin}/.well-known/`) && !sourceUrl.includes('?');
  if (omittedParts.length === 0 || isCardAtOrigin) return [];
  const message = `An SRV record cannot represent this endpoint's ${omittedParts.join(' or ')}. A client that finds this agent by DNS must read "url" and "tenant" from the instance's TXT record.`;
  return [{ code: 'srv_insufficient', path: 'endpoint', message }];
}
