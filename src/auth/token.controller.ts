import {
  Body,
  Catch,
  Controller,
  Get,
  Header,
  Headers,
  HttpCode,
  Ip,
  Post,
  UseFilters,
  type ArgumentsHost,
  type ExceptionFilter,
} from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiExcludeEndpoint,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Problem } from '../common/problem.js';
import { ReadsOwnQuery } from '../platform/http/no-query.guard.js';
import { toOpenApiSchema } from '../platform/http/openapi.js';
import { getBodyBytes } from '../platform/http/validation.js';
import { LoginService, tokenResponseSchema, type TokenResponse } from './login.service.js';
import { Requires } from './permission.js';
import { LINK_GRANT, OAuthError, parseTokenRequest } from './token-request.js';

const formSchema = z.object({
  grant_type: z.enum(['client_credentials', 'refresh_token', LINK_GRANT]),
  client_id: z.string().optional(),
  client_secret: z
    .string()
    .optional()
    .describe('Or send the id and secret as Basic authentication.'),
  scope: z.string().optional().describe("Space-separated. Defaults to all of the client's scopes."),
  resource: z
    .string()
    .optional()
    .describe('The URI of an agent. The token is then valid only at that agent.'),
  session: z.literal('true').optional().describe('Opens a session, and adds its refresh token.'),
  refresh_token: z.string().optional(),
  code: z.string().optional().describe('The code of a sign-in link.'),
});
const errorSchema = z.object({ error: z.string(), error_description: z.string() });

const ERROR_BY_STATUS: Record<number, string> = { 400: 'invalid_request', 429: 'slow_down' };

@Catch(OAuthError, Problem)
class OAuthErrorFilter implements ExceptionFilter {
  catch(thrown: OAuthError | Problem, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    const { status, message, retryAfterSeconds } = thrown;
    const error =
      thrown instanceof OAuthError
        ? thrown.error
        : (ERROR_BY_STATUS[status] ?? 'temporarily_unavailable');
    // A browser would respond to the challenge with its native password dialog.
    const isFromBrowser = reply.request.headers.origin !== undefined;
    if (status === 401 && !isFromBrowser)
      reply.header('www-authenticate', 'Basic realm="rollcall"');
    if (retryAfterSeconds) reply.header('retry-after', retryAfterSeconds);
    reply.status(status).send({ error, error_description: message });
  }
}

@Controller('oauth2')
@UseFilters(OAuthErrorFilter)
export class TokenController {
  constructor(private readonly logins: LoginService) {}

  @Post('token')
  @Requires('anyone', { unmetered: true })
  @ReadsOwnQuery()
  @HttpCode(200)
  @Header('cache-control', 'no-store')
  @ApiOperation({ summary: "Exchange a client's secret for an access token" })
  @ApiConsumes('application/x-www-form-urlencoded')
  @ApiBody({ schema: toOpenApiSchema(formSchema) })
  @ApiOkResponse({ standardSchema: tokenResponseSchema })
  @ApiResponse({
    status: 'default',
    standardSchema: errorSchema,
    description: 'An OAuth 2.0 error.',
  })
  token(
    @Body() body: unknown,
    @Headers() headers: { authorization?: string },
    @Ip() ip: string,
  ): Promise<TokenResponse> {
    return this.logins.login(parseTokenRequest(getBodyBytes(body), headers.authorization), ip);
  }

  /** The `authorization_endpoint` of the metadata. The built-in issuer has no users. */
  @Get('authorize')
  @Requires('anyone')
  @ReadsOwnQuery()
  @ApiExcludeEndpoint()
  rejectAuthorization(): never {
    throw new OAuthError(
      400,
      'unsupported_response_type',
      'The built-in issuer has no browser sign-in. Use grant_type=client_credentials, `rollcall mcp`, or a provider in ROLLCALL_IDENTITY_FILE.',
    );
  }
}
