import type { VNode } from 'preact';
import { RawCard } from '../agent/card.js';
import { sendMutation } from '../api/client.js';
import type { Approvals, Revisions } from '../api/types.js';
import { useResource, type Resource } from '../api/use-resource.js';
import { Link } from '../router.js';
import { Action } from '../ui/action.js';
import { Badge, Chips } from '../ui/badges.js';
import { Differences } from '../ui/differences.js';
import { Disclosure } from '../ui/disclosure.js';
import { Empty, DescriptionList, Loaded, Notice, PageHeader } from '../ui/page.js';
import { RelativeTime } from '../ui/time.js';

/** How many approvals are expanded initially. Each expanded one makes a request. */
const INITIALLY_OPEN_COUNT = 3;

type Approval = Approvals['approvals'][number];

export function ApprovalsPage({ queue }: { queue: Resource<Approvals> }): VNode {
  return (
    <>
      <PageHeader
        title="Approvals"
        lead="Cards that a rule holds back until an admin has read them, the oldest first."
      />
      <Loaded resource={queue}>
        {({ approvals, total }) => (
          <>
            {total === 0 && (
              <div class="panel">
                <Empty icon="inbox" title="Nothing waits for approval">
                  <p>
                    Cards come here under a rule of the type <code>require-approval</code>.
                  </p>
                </Empty>
              </div>
            )}
            {total > approvals.length && (
              <Notice tone="info">
                These are the oldest {approvals.length} of {total}.
              </Notice>
            )}
            {approvals.map((approval, index) => (
              <PendingApproval
                key={approval.agent + approval.digest}
                approval={approval}
                defaultOpen={index < INITIALLY_OPEN_COUNT}
                onDecided={queue.reload}
              />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}

function PendingApproval({
  approval,
  defaultOpen,
  onDecided,
}: {
  approval: Approval;
  defaultOpen: boolean;
  onDecided: () => void;
}): VNode {
  const { agent, name, owner, version, digest, cardDigest, since, isNewAgent, endpoints } =
    approval;
  const submitDecision = async (verb: 'approve' | 'reject', outcome: string): Promise<string> => {
    await sendMutation('POST', `agents/${agent}/${verb}`, { digest });
    onDecided();
    return `The card of ${agent} is ${outcome}.`;
  };
  return (
    <section class="panel">
      <header class="panel-header">
        <div class="title-row">
          <h2>
            <Link to={`agents/${agent}`}>{name}</Link>
          </h2>
          <Badge tone="info">{describeApproval(approval)}</Badge>
        </div>
        <div class="actions">
          <Action
            label="Reject"
            variant="danger"
            question={`Reject this card of ${agent}?`}
            run={() => submitDecision('reject', 'rejected')}
          >
            <p>Registrations with this card will be refused from now on.</p>
          </Action>
          <Action
            label="Approve"
            variant="primary"
            run={() => submitDecision('approve', 'approved')}
          />
        </div>
      </header>
      <div class="panel-body stack">
        <div class="spread">
          <DescriptionList
            items={{
              Id: agent,
              Owner: owner,
              Version: version,
              Waiting: <RelativeTime at={since} suffix="" />,
              'Declared capabilities': approval.capabilities?.length ? (
                <Chips items={approval.capabilities} />
              ) : undefined,
              Endpoints: endpoints.length > 0 && <Chips items={endpoints} />,
            }}
          />
        </div>
        {!isNewAgent && cardDigest === digest && (
          <Disclosure summary="Changes from the card before it" defaultOpen={defaultOpen}>
            <Changes {...approval} />
          </Disclosure>
        )}
        <Disclosure summary="The whole card" defaultOpen={defaultOpen && isNewAgent}>
          <RawCard id={agent} digest={cardDigest} />
        </Disclosure>
      </div>
    </section>
  );
}

function describeApproval({ isNewAgent, digest, cardDigest }: Approval): string {
  if (isNewAgent) return 'New agent';
  return digest === cardDigest ? 'New card' : 'New capabilities';
}

function Changes({ agent, digest }: Approval): VNode {
  return (
    <Loaded resource={useResource<Revisions>(`agents/${agent}/revisions`)}>
      {({ revisions }) => (
        <Differences
          differences={revisions.find((revision) => revision.digest === digest)?.differences ?? []}
        />
      )}
    </Loaded>
  );
}
