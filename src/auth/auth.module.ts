import { Global, Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { OutboundModule } from '../platform/outbound/outbound.module.js';
import { AccessCounters } from './access-counters.js';
import { AccessGuard } from './access.guard.js';
import { Authenticator } from './authenticator.js';
import { MutualTlsHook } from './mutual-tls-hook.js';
import { ClientsController } from './clients.controller.js';
import { ClientsService } from './clients.service.js';
import { JwtStrategy } from './jwt.strategy.js';
import { LoginService } from './login.service.js';
import { ExternalIdentities } from './external/external-identities.js';
import { ExternalJwtStrategy } from './external/external-jwt.strategy.js';
import { NamespaceSelector } from './namespaces/namespace-selector.js';
import { Namespaces } from './namespaces/namespaces.js';
import { OAuthMetadataController } from './oauth-metadata.controller.js';
import { RateLimiter } from './rate-limiter.js';
import { RequestQuotas } from './request-quotas.js';
import { SessionController } from './session.controller.js';
import { SessionsService } from './sessions.service.js';
import { TokenIssuer } from './token-issuer.js';
import { TokenController } from './token.controller.js';

@Global()
@Module({
  imports: [OutboundModule],
  controllers: [TokenController, OAuthMetadataController, ClientsController, SessionController],
  providers: [
    Namespaces,
    NamespaceSelector,
    ClientsService,
    TokenIssuer,
    JwtStrategy,
    ExternalJwtStrategy,
    LoginService,
    SessionsService,
    RateLimiter,
    RequestQuotas,
    ExternalIdentities,
    Authenticator,
    MutualTlsHook,
    AccessCounters,
    AccessGuard,
    { provide: APP_GUARD, useExisting: AccessGuard },
  ],
  exports: [
    LoginService,
    AccessGuard,
    Namespaces,
    NamespaceSelector,
    RateLimiter,
    RequestQuotas,
    AccessCounters,
    Authenticator,
    ExternalIdentities,
    SessionsService,
  ],
})
export class AuthModule {}
