import type { Agent } from 'a2a-rollcall/client';
import { Command } from 'commander';
import type { Approvals } from '../ingestion/admission/rules.schemas.js';
import {
  createJsonOption,
  printDiagnostic,
  printOutput,
  formatList,
  formatTable,
  getNamespaceColumn,
  type OutputOptions,
} from './output.js';
import { callApi, route } from './registry.js';

type Approval = Approvals['approvals'][number];
type ApproveOptions = OutputOptions & { digest?: string; reject?: boolean };

export function approveCommand(): Command {
  return new Command('approve')
    .description("approve an agent's pending card or, with no agent, list the pending cards")
    .argument('[agent]')
    .option('--digest <digest>', 'the card that you reviewed (default: the only pending one)')
    .option('--reject', 'reject it instead, including later registrations of it')
    .addOption(createJsonOption())
    .action((id: string | undefined, options: ApproveOptions) =>
      id === undefined ? listApprovals(options) : submitDecision(id, options),
    );
}

async function listApprovals(options: OutputOptions): Promise<void> {
  const { approvals, total } = await callApi<Approvals>('GET', '/approvals');
  printOutput(options, approvals, () =>
    formatTable(approvals, {
      ...getNamespaceColumn(approvals),
      AGENT: ({ agent }) => agent,
      CHANGE: describeChange,
      OWNER: ({ owner }) => owner,
      VERSION: ({ version }) => version,
      ENDPOINTS: ({ endpoints }) => formatList(endpoints),
      // Not truncated: an admin must see every name that the decision covers.
      ...(approvals.some(({ capabilities }) => capabilities?.length) && {
        'ADDED CAPABILITIES': ({ capabilities }) => capabilities?.join(', '),
      }),
      DIGEST: ({ digest }) => digest,
    }),
  );
  if (total === 0) printDiagnostic('No card is pending approval.');
  if (total > approvals.length)
    printDiagnostic(`${total - approvals.length} more are pending approval.`);
}

function describeChange({ isNewAgent, digest, cardDigest }: Approval): string {
  if (isNewAgent) return 'new agent';
  return digest === cardDigest ? 'new card' : 'new capabilities';
}

async function submitDecision(id: string, { digest, reject, json }: ApproveOptions): Promise<void> {
  const agent = await callApi<Agent>(
    'POST',
    route`/agents/${id}/${reject ? 'reject' : 'approve'}`,
    {
      digest,
    },
  );
  printOutput({ json }, agent, () => [
    `${reject ? 'Rejected' : 'Approved'} the card. ${id} is ${agent.status}.`,
  ]);
}
