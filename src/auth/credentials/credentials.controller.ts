import { Body, Controller, Delete, Get, HttpCode, Param, Put } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { CurrentCaller, type Caller } from '../caller.js';
import { Requires } from '../permission.js';
import { ADMIN } from '../scopes.js';
import { nameSchema } from '../../platform/http/schemas.js';
import {
  credentialInputSchema,
  credentialListSchema,
  savedCredentialSchema,
  type CredentialInput,
  type CredentialView,
  type SavedCredential,
} from './credentials.schemas.js';
import { CredentialsService } from './credentials.service.js';

@Controller('credentials')
export class CredentialsController {
  constructor(private readonly credentials: CredentialsService) {}

  @Get()
  @Requires(ADMIN)
  @ApiOperation({ summary: 'List the outbound credentials, without their secrets' })
  @ApiOkResponse({ standardSchema: credentialListSchema })
  list(): { credentials: CredentialView[] } {
    return { credentials: this.credentials.list() };
  }

  @Put(':name')
  @Requires(ADMIN)
  @ApiOperation({ summary: 'Create or replace an outbound credential' })
  @ApiOkResponse({ standardSchema: savedCredentialSchema })
  put(
    @CurrentCaller() caller: Caller,
    @Param('name', { schema: nameSchema }) name: string,
    @Body({ schema: credentialInputSchema }) input: CredentialInput,
  ): Promise<SavedCredential> {
    return this.credentials.put(caller, name, input);
  }

  @Delete(':name')
  @Requires(ADMIN)
  @HttpCode(204)
  @ApiOperation({ summary: 'Delete an outbound credential' })
  @ApiNoContentResponse()
  remove(
    @CurrentCaller() caller: Caller,
    @Param('name', { schema: nameSchema }) name: string,
  ): Promise<void> {
    return this.credentials.remove(caller, name);
  }
}
