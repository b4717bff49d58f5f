import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import { ApiParam } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { Problem } from '../../common/problem.js';
import {
  createAgentNotFoundError,
  getSelectedNamespace,
  type Viewer,
} from '../../domain/agents/access.js';
import { ALL_NAMESPACES, getAgentId, toAgentKey } from '../../domain/agents/namespace.js';
import { DNS_LABEL } from '../../domain/cards/names.js';
import type { GuardedRequest } from '../caller.js';

/** Whether a route's `?namespace=` names one namespace, or may also be `*`. */
export type NamespaceParameter = 'one' | 'many';

/** Removes `namespace` from the query, so that the route's own schema need not declare it. */
export function extractNamespace(
  request: FastifyRequest,
  parameter: NamespaceParameter,
): string | undefined {
  const query = request.query as { namespace?: string | string[] };
  const { namespace } = query;
  if (namespace === undefined) return undefined;
  delete query.namespace;
  const allowsAll = parameter === 'many';
  if (
    typeof namespace === 'string' &&
    (DNS_LABEL.test(namespace) || (allowsAll && namespace === ALL_NAMESPACES))
  )
    return namespace;
  const detail = `namespace: must be the name of one namespace${allowsAll ? ', or *' : ''}`;
  throw new Problem('invalid_request', detail, { field: 'namespace' });
}

/** The key of the agent `id` in the namespace that `viewer` selected. */
export function resolveAgentKey(viewer: Viewer, id: string): string {
  if (getAgentId(id) !== id) throw createAgentNotFoundError(id);
  return toAgentKey(getSelectedNamespace(viewer), id);
}

/** The key of the agent that the path parameter `id` and `?namespace=` name. */
export const AgentKey = createParamDecorator(
  (_: unknown, context: ExecutionContext) => {
    const { viewer, params } = context.switchToHttp().getRequest<GuardedRequest>();
    return resolveAgentKey(viewer, (params as { id: string }).id);
  },
  [
    (target, key) => {
      ApiParam({ name: 'id', type: String })(
        target,
        key as string,
        Object.getOwnPropertyDescriptor(target, key as string) as PropertyDescriptor,
      );
    },
  ],
);
