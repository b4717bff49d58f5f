import { Body, Controller, Get, HttpCode, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { approveCard, rejectCard } from '../../domain/agents/revisions.js';
import { CurrentCaller, type Caller } from '../../auth/caller.js';
import { AgentKey } from '../../auth/namespaces/namespace-parameter.js';
import { Requires } from '../../auth/permission.js';
import { ADMIN } from '../../auth/scopes.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentWriter } from '../../registry/agent-writer.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { buildEntry, entrySchema, type Entry } from '../../registry/entry.js';
import { buildApprovalQueue } from './approval-queue.js';
import { approvalsSchema, decisionSchema, type Approvals, type Decision } from './rules.schemas.js';
import { RulesService } from './rules.service.js';

@Controller()
export class ApprovalsController {
  constructor(
    private readonly settings: Settings,
    private readonly registry: AgentRegistry,
    private readonly writer: AgentWriter,
    private readonly rules: RulesService,
  ) {}

  @Get('approvals')
  @Requires(ADMIN, { namespaces: 'many' })
  @ApiOperation({ summary: 'List the cards that wait for approval' })
  @ApiOkResponse({ standardSchema: approvalsSchema })
  list(@CurrentCaller() caller: Caller): Promise<Approvals> {
    return buildApprovalQueue([...this.registry.listViews()], caller, this.settings.publicUrl);
  }

  @Post('agents/:id/approve')
  @Requires(ADMIN, { namespaces: 'one' })
  @HttpCode(200)
  @ApiOperation({ summary: 'Approve a held card' })
  @ApiOkResponse({ standardSchema: entrySchema })
  async approve(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Body({ schema: decisionSchema }) { digest }: Decision,
  ): Promise<Entry> {
    const approved = await this.writer.updateAsCaller(caller, id, 'card.approved', (state, now) =>
      this.rules.apply(approveCard(state, digest), now),
    );
    return buildEntry(this.writer.getView(approved), this.settings.publicUrl);
  }

  @Post('agents/:id/reject')
  @Requires(ADMIN, { namespaces: 'one' })
  @HttpCode(200)
  @ApiOperation({ summary: 'Reject a held card, and refuse it from now on' })
  @ApiOkResponse({ standardSchema: entrySchema })
  async reject(
    @CurrentCaller() caller: Caller,
    @AgentKey() id: string,
    @Body({ schema: decisionSchema }) { digest }: Decision,
  ): Promise<Entry> {
    const rejected = await this.writer.updateAsCaller(caller, id, 'card.rejected', (state) =>
      rejectCard(state, digest),
    );
    return buildEntry(this.writer.getView(rejected), this.settings.publicUrl);
  }
}
