import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import { LoginService } from '../../auth/login.service.js';
import { OAuthError, parseTokenRequest } from '../../auth/token-request.js';
import { Problem } from '../../common/problem.js';
import { sha256 } from '../../common/text.js';

const GRANT_FORM = Buffer.from('grant_type=client_credentials');
const TOKEN_CACHE = { max: 1000, ttl: 60_000 };

/**
 * Lets a feed be read with a client's id and secret as Basic authentication, because Traefik sends
 * only fixed headers and a token expires. It logs in, and `AccessGuard` then checks the token.
 */
@Injectable()
export class BasicLoginHook {
  private readonly tokenByHeaderHash = new LRUCache<string, string>(TOKEN_CACHE);

  constructor(
    private readonly logins: LoginService,
    { httpAdapter }: HttpAdapterHost,
  ) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRoute', (route) => {
      if (route.url.startsWith('/feeds/')) route.onRequest = (request) => this.logIn(request);
    });
  }

  private async logIn({ headers, ip }: FastifyRequest): Promise<void> {
    const { authorization = '' } = headers;
    if (!/^basic /i.test(authorization)) return;
    const key = sha256(authorization);
    let token = this.tokenByHeaderHash.get(key);
    if (!token) this.tokenByHeaderHash.set(key, (token = await this.getToken(authorization, ip)));
    headers.authorization = `Bearer ${token}`;
  }

  private async getToken(authorization: string, ip: string): Promise<string> {
    try {
      const response = await this.logins.login(parseTokenRequest(GRANT_FORM, authorization), ip);
      return response.access_token;
    } catch (error) {
      if (!(error instanceof OAuthError)) throw error;
      const { status, message, retryAfterSeconds } = error;
      throw new Problem(status === 429 ? 'rate_limited' : 'invalid_token', message, {
        retryAfterSeconds,
      });
    }
  }
}
