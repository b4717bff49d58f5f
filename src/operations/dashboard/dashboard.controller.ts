import { Controller, Get, Header, Param, Redirect, Req, Res } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ExternalIdentities } from '../../auth/external/external-identities.js';
import { Requires } from '../../auth/permission.js';
import { Problem } from '../../common/problem.js';
import { ReadsOwnQuery } from '../../platform/http/no-query.guard.js';
import { renderPage, readBundle, type Bundle } from './bundle.js';
import { buildContentSecurityPolicy } from './policy.js';

/** Serves the dashboard's static files. The page fetches all data from the public API. */
@Controller()
@ApiExcludeController()
export class DashboardController {
  private bundle?: Bundle;

  constructor(private readonly externalIdentities: ExternalIdentities) {}

  @Get()
  @Requires('anyone')
  @Redirect('ui/')
  home(): void {}

  @Get('ui/assets/:name')
  @Requires('anyone')
  async asset(@Param('name') name: string, @Res() reply: FastifyReply): Promise<void> {
    const asset = (await this.loadBundle()).assets.get(name);
    if (!asset) throw new Problem('not_found', 'The dashboard has no such file.');
    // An asset's name contains a hash of its contents.
    reply.header('cache-control', 'public, max-age=31536000, immutable');
    reply.header('x-content-type-options', 'nosniff').type(asset.mediaType).send(asset.bytes);
  }

  /** Every route serves the same page, which parses the path and query in the browser. */
  @Get(['ui', 'ui/*'])
  @Requires('anyone')
  @ReadsOwnQuery()
  @Header('cache-control', 'no-cache')
  @Header('referrer-policy', 'no-referrer')
  @Header('x-content-type-options', 'nosniff')
  async page(@Req() { url }: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const page = renderPage(await this.loadBundle(), url);
    reply.header(
      'content-security-policy',
      buildContentSecurityPolicy(this.externalIdentities.tokenEndpoints),
    );
    reply.type('text/html; charset=utf-8').send(page);
  }

  private async loadBundle(): Promise<Bundle> {
    return (this.bundle ??= await readBundle());
  }
}
