import type { VNode } from 'preact';
import type { Revisions } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { formatPlural } from '../format.js';
import { Link } from '../router.js';
import { Badge } from '../ui/badges.js';
import { Differences } from '../ui/differences.js';
import { Disclosure } from '../ui/disclosure.js';
import { Loaded } from '../ui/page.js';
import { RelativeTime } from '../ui/time.js';
import { shortenDigest } from './card.js';
import type { AgentProps } from './props.js';

export function RevisionList({ agent: { id, cardUrl, heldCards } }: AgentProps): VNode {
  const resource = useResource<Revisions>(`agents/${id}/revisions`, {
    version: `${cardUrl} ${heldCards?.length}`,
  });
  return (
    <Loaded resource={resource}>
      {({ revisions }) =>
        revisions.map(
          ({ digest, version, inUse, isHeld, registeredAt, registeredBy, differences }, index) => (
            <section key={digest} class="panel">
              <header class="panel-header">
                <div>
                  <div class="title-row">
                    <h2>{version ? `Version ${version}` : 'No version'}</h2>
                    {isHeld ? (
                      <Badge tone="warn">Not approved</Badge>
                    ) : (
                      inUse && <Badge tone="good">In use</Badge>
                    )}
                  </div>
                  <p class="muted small">
                    Registered by {registeredBy}, <RelativeTime at={registeredAt} />
                  </p>
                </div>
                <Link class="mono" to={`agents/${id}/card?digest=${encodeURIComponent(digest)}`}>
                  {shortenDigest(digest)}
                </Link>
              </header>
              <div class="panel-body">
                {differences.length > 0 ? (
                  <Disclosure
                    summary={formatPlural(differences.length, 'change')}
                    defaultOpen={index === 0}
                  >
                    <Differences differences={differences} />
                  </Disclosure>
                ) : (
                  <p class="muted">
                    {index === revisions.length - 1
                      ? 'The oldest card that is kept.'
                      : 'Only the layout of the text changed.'}
                  </p>
                )}
              </div>
            </section>
          ),
        )
      }
    </Loaded>
  );
}
