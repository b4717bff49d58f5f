import { Catch, Inject, type ArgumentsHost } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { ExternalIdentities } from '../../auth/external/external-identities.js';
import {
  createUnknownIssuerError,
  findServer,
  RESOURCE_METADATA_PATH,
} from '../../auth/oauth-metadata.js';
import { MCP_ROUTE } from '../../auth/resource-indicator.js';
import { Problem } from '../../common/problem.js';
import { Settings } from '../../platform/config/settings.js';
import { JsonRpcErrorFilter } from '../../platform/http/protocol-error.filter.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';

/** Adds the URL of the OAuth metadata to each challenge (RFC 9728, section 5.1). */
@Catch()
export class McpErrorFilter extends JsonRpcErrorFilter {
  constructor(
    @Inject(LOGGER) logger: Logger,
    private readonly settings: Settings,
    private readonly identities: ExternalIdentities,
  ) {
    super(logger);
  }

  override catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<FastifyRequest>();
    super.catch(error instanceof Problem ? this.mapProblem(error, request) : error, host);
  }

  protected override listChallengeParameters(request: FastifyRequest): string[] {
    const url = new URL(this.settings.publicUrl + RESOURCE_METADATA_PATH + MCP_ROUTE);
    const issuerName = getIssuerName(request);
    if (issuerName !== undefined) url.searchParams.set('issuer', issuerName);
    return [`resource_metadata="${url.href}"`];
  }

  private mapProblem(problem: Problem, request: FastifyRequest): Problem {
    // A client starts its sign-in only after a 401.
    const isAnonymousDenial =
      problem.code === 'namespace_forbidden' && request.headers.authorization === undefined;
    if (problem.status !== 401 && !isAnonymousDenial) return problem;

    // A client ignores an error from the metadata route, and falls back to the built-in issuer.
    const issuerName = getIssuerName(request);
    const servers = this.identities.listAuthorizationServers();
    if (issuerName !== undefined && !findServer(servers, issuerName))
      return createUnknownIssuerError(servers);
    return isAnonymousDenial ? new Problem('token_required', problem.message) : problem;
  }
}

function getIssuerName({ query }: FastifyRequest): string | undefined {
  const { issuer } = query as { issuer?: string | string[] };
  return issuer?.toString();
}
