import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Post,
  Put,
  Query,
  Res,
} from '@nestjs/common';
import {
  ApiCreatedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { Requires } from '../../auth/permission.js';
import { ADMIN } from '../../auth/scopes.js';
import { nameSchema } from '../../platform/http/schemas.js';
import {
  ruleListSchema,
  ruleQuerySchema,
  ruleReportSchema,
  ruleSchema,
  type Rule,
  type RuleQuery,
  type RuleReport,
} from './rules.schemas.js';
import { RulesService } from './rules.service.js';

@Controller('rules')
export class RulesController {
  constructor(private readonly rules: RulesService) {}

  @Get()
  @Requires(ADMIN)
  @ApiOperation({ summary: 'List the admission rules' })
  @ApiOkResponse({ standardSchema: ruleListSchema })
  list(): { rules: Rule[] } {
    return { rules: this.rules.rules };
  }

  @Post()
  @Requires(ADMIN)
  @ApiOperation({ summary: 'Add an admission rule' })
  @ApiCreatedResponse({ standardSchema: ruleReportSchema })
  @ApiOkResponse({ standardSchema: ruleReportSchema, description: 'It was a dry run.' })
  create(
    @CurrentCaller() caller: Caller,
    @Body({ schema: ruleSchema }) rule: Rule,
    @Query({ schema: ruleQuerySchema }) { dryRun }: RuleQuery,
    @Res({ passthrough: true }) response: FastifyReply,
  ): Promise<RuleReport> {
    if (dryRun === 'true') response.status(200);
    return this.rules.create(caller, rule, dryRun === 'true');
  }

  @Get(':name')
  @Requires(ADMIN)
  @ApiOperation({ summary: 'Show a rule, with the registered instances that break it' })
  @ApiOkResponse({ standardSchema: ruleReportSchema })
  show(@Param('name', { schema: nameSchema }) name: string): Promise<RuleReport> {
    return this.rules.getReport(name);
  }

  @Put(':name')
  @Requires(ADMIN)
  @ApiOperation({ summary: 'Replace a rule' })
  @ApiOkResponse({ standardSchema: ruleReportSchema })
  replace(
    @CurrentCaller() caller: Caller,
    @Param('name', { schema: nameSchema }) name: string,
    @Body({ schema: ruleSchema }) rule: Rule,
    @Query({ schema: ruleQuerySchema }) { dryRun }: RuleQuery,
  ): Promise<RuleReport> {
    return this.rules.replace(caller, name, rule, dryRun === 'true');
  }

  @Delete(':name')
  @Requires(ADMIN)
  @HttpCode(204)
  @ApiOperation({ summary: 'Delete a rule' })
  @ApiNoContentResponse()
  remove(
    @CurrentCaller() caller: Caller,
    @Param('name', { schema: nameSchema }) name: string,
  ): Promise<void> {
    return this.rules.remove(caller, name);
  }
}
