import { Controller, Delete, Get, Header, HttpCode, Param } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { DEFAULT_NAMESPACE } from '../domain/agents/namespace.js';
import { CurrentCaller, type Caller } from './caller.js';
import { ExternalIdentities } from './external/external-identities.js';
import { Namespaces } from './namespaces/namespaces.js';
import { Requires } from './permission.js';
import { identitySchema, signInSchema, type IdentityView, type SignIn } from './session.schemas.js';
import { SessionsService } from './sessions.service.js';

/** The maximum timestamp of a `Date`. An external issuer may set a larger `exp`. */
const MAX_DATE_MS = 8.64e15;

@Controller('auth')
export class SessionController {
  constructor(
    private readonly namespaces: Namespaces,
    private readonly externalIdentities: ExternalIdentities,
    private readonly sessions: SessionsService,
  ) {}

  @Get('sign-in')
  @Requires('anyone')
  @ApiOperation({ summary: 'Get the sign-in configuration' })
  @ApiOkResponse({ standardSchema: signInSchema })
  async signIn(): Promise<SignIn> {
    return {
      anonymousReads: this.namespaces.getAnonymousReads(DEFAULT_NAMESPACE),
      issuers: await this.externalIdentities.listSignInIssuers(),
    };
  }

  @Get('me')
  @Requires('authenticated')
  @Header('cache-control', 'no-store')
  @ApiOperation({ summary: "Get the caller's id, owner, scopes and namespaces" })
  @ApiOkResponse({ standardSchema: identitySchema })
  me(@CurrentCaller() caller: Caller): IdentityView {
    const { id, owner, scopes, namespace, readNamespaces, impliedReader, expiresAt } = caller;
    const expiry = new Date(Math.min(expiresAt, MAX_DATE_MS));
    const isReadImplied = impliedReader && (true as const);
    return {
      id,
      owner,
      scopes: [...scopes],
      namespace,
      readNamespaces: [...readNamespaces],
      isReadImplied,
      expiresAt: expiry.toISOString(),
    };
  }

  @Delete('sessions/:id')
  @Requires('authenticated')
  @HttpCode(204)
  @ApiOperation({
    summary: 'Close a session. Its id is the part of the refresh token before the dot',
  })
  @ApiNoContentResponse()
  signOut(@CurrentCaller() caller: Caller, @Param('id') id: string): Promise<void> {
    return this.sessions.closeSession(caller, id);
  }
}
