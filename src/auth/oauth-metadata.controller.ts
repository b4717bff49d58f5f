import { unescape } from 'node:querystring';
import { Controller, Get, Header, Param, Query } from '@nestjs/common';
import { ApiExcludeEndpoint, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { JSONWebKeySet } from 'jose';
import { z } from 'zod';
import { Problem } from '../common/problem.js';
import { quote } from '../common/text.js';
import { Settings } from '../platform/config/settings.js';
import { ExternalIdentities } from './external/external-identities.js';
import {
  buildResourceMetadata,
  buildServerMetadata,
  JWKS_PATH,
  RESOURCE_METADATA_PATH,
  resourceMetadataSchema,
  SERVER_METADATA_PATH,
  serverMetadataSchema,
  type ResourceMetadata,
  type ServerMetadata,
} from './oauth-metadata.js';
import { Requires } from './permission.js';
import { MCP_ROUTE } from './resource-indicator.js';
import { TOKEN_ALGORITHM, TokenIssuer } from './token-issuer.js';

const resourceQuerySchema = z.strictObject({
  issuer: z
    .string()
    .optional()
    .describe('Lists only this issuer: `built-in`, or a `name` from the identity file.'),
  namespace: z.string().optional().describe('Ignored. A client may copy it from the MCP URL.'),
});
type ResourceQuery = z.infer<typeof resourceQuerySchema>;

const jwksSchema = z.object({ keys: z.array(z.looseObject({})) });

/**
 * With a path in the public URL, RFC 8414 and RFC 9728 append that path to the well-known one, at
 * the root of the origin. The wildcard routes serve those locations, for a proxy that forwards them.
 */
@Controller()
export class OAuthMetadataController {
  constructor(
    private readonly settings: Settings,
    private readonly identities: ExternalIdentities,
    private readonly issuer: TokenIssuer,
  ) {}

  @Get(RESOURCE_METADATA_PATH)
  @Requires('anyone')
  @ApiOperation({ summary: 'Get the protected resource metadata (RFC 9728)' })
  @ApiOkResponse({ standardSchema: resourceMetadataSchema })
  getResourceMetadata(
    @Query({ schema: resourceQuerySchema }) { issuer }: ResourceQuery,
  ): ResourceMetadata {
    return this.buildMetadata('', issuer);
  }

  @Get(`${RESOURCE_METADATA_PATH}/*`)
  @Requires('anyone')
  @ApiExcludeEndpoint()
  getResourceMetadataByPath(
    @Param('*') suffix: string,
    @Query({ schema: resourceQuerySchema }) { issuer }: ResourceQuery,
  ): ResourceMetadata {
    const path = `/${suffix}`;
    const route = path === MCP_ROUTE ? path : this.resolveRoute(path, ['', MCP_ROUTE]);
    return this.buildMetadata(route, issuer);
  }

  @Get(SERVER_METADATA_PATH)
  @Requires('anyone')
  @ApiOperation({ summary: "Get the built-in issuer's metadata (RFC 8414)" })
  @ApiOkResponse({ standardSchema: serverMetadataSchema })
  getServerMetadata(): ServerMetadata {
    return buildServerMetadata(this.settings.publicUrl);
  }

  @Get(`${SERVER_METADATA_PATH}/*`)
  @Requires('anyone')
  @ApiExcludeEndpoint()
  getServerMetadataByPath(@Param('*') suffix: string): ServerMetadata {
    this.resolveRoute(`/${suffix}`, ['']);
    return this.getServerMetadata();
  }

  /** The only location that MCP clients try under the path of the public URL. */
  @Get('.well-known/openid-configuration')
  @Requires('anyone')
  @ApiExcludeEndpoint()
  getOpenIdConfiguration(): object {
    // OpenID Connect Discovery requires these members. Rollcall issues no ID tokens.
    return {
      ...this.getServerMetadata(),
      subject_types_supported: ['public'],
      id_token_signing_alg_values_supported: [TOKEN_ALGORITHM],
    };
  }

  @Get(JWKS_PATH)
  @Requires('anyone')
  @Header('cache-control', 'max-age=300')
  @ApiOperation({ summary: "Get the public keys that verify the built-in issuer's tokens" })
  @ApiOkResponse({ standardSchema: jwksSchema })
  getJwks(): JSONWebKeySet {
    return { keys: [this.issuer.publicJwk] };
  }

  private buildMetadata(route: string, issuerName?: string): ResourceMetadata {
    const servers = this.identities.listAuthorizationServers();
    return buildResourceMetadata(this.settings.publicUrl + route, servers, issuerName);
  }

  /** Returns the element of `routes` whose public URL has the decoded `path`. */
  private resolveRoute(path: string, routes: string[]): string {
    const route = routes.find(
      (candidate) => unescape(new URL(this.settings.publicUrl + candidate).pathname) === path,
    );
    if (route !== undefined) return route;
    throw new Problem('not_found', `There is no OAuth metadata for the path ${quote(path)}.`);
  }
}
