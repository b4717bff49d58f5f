import type { VNode } from 'preact';
import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { AgentPage } from '../agent/agent-page.js';
import { toApiError } from '../api/http.js';
import type { Approvals } from '../api/types.js';
import { useResource, type Resource } from '../api/use-resource.js';
import { usePermissions } from '../auth/session.js';
import { SIGN_IN_PATH } from '../auth/sign-in-page.js';
import { FleetWatch } from '../fleet/fleet.js';
import { Link, useRoute } from '../router.js';
import { Toast } from '../ui/action.js';
import { Empty } from '../ui/page.js';
import { StaleBanner } from './freshness.js';
import { Sidebar } from './sidebar.js';
import { VIEWS } from './views.js';

const QUEUE_REFRESH_MS = 10_000;

export function Workspace(): VNode {
  const [view = '', id, tab] = useRoute().segments;
  const queue = useResource<Approvals>(
    usePermissions().hasScope('admin') ? 'approvals' : undefined,
    {
      pollIntervalMs: QUEUE_REFRESH_MS,
      version: view === 'approvals',
    },
  );
  useLayoutEffect(() => {
    const watch = new FleetWatch();
    watch.start();
    return () => watch.stop();
  }, []);

  // Reset the focus and the scroll position on navigation, as a page load does.
  const main = useRef<HTMLElement>(null);
  const routeKey = `${view}/${id}`;
  const lastRouteKey = useRef(routeKey);
  useLayoutEffect(() => {
    if (lastRouteKey.current === routeKey) return;
    lastRouteKey.current = routeKey;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [routeKey]);

  return (
    <div class="workspace">
      <button class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar current={view === 'agents' ? '' : view} pendingCount={queue.data?.total} />
      <main ref={main} tabIndex={-1}>
        <StaleBanner />
        <Content key={routeKey} view={view} id={id} tab={tab} queue={queue} />
        <Toast />
      </main>
    </div>
  );
}

function Content({
  view,
  id,
  tab,
  queue,
}: {
  view: string;
  id?: string;
  tab?: string;
  queue: Resource<Approvals>;
}): VNode {
  const [error, retry] = useErrorBoundary() as [unknown, () => void];
  const { hasScope } = usePermissions();
  if (error) {
    return (
      <Empty icon="warning" title="This view could not be shown">
        <p role="alert">{toApiError(error).message}</p>
        <button class="button" onClick={retry}>
          Try again
        </button>
      </Empty>
    );
  }
  if (view === 'agents' && id) return <AgentPage id={id} tab={tab} />;
  const matchedView = VIEWS.find(({ path }) => path === view);
  if (!matchedView)
    return (
      <Empty icon="search" title="There is no such page">
        <Link to="" class="button">
          Go to the fleet
        </Link>
      </Empty>
    );
  if (matchedView.requiredScope && !hasScope(matchedView.requiredScope)) {
    return (
      <Empty icon="unsigned" title={`This needs the scope ${matchedView.requiredScope}`}>
        <Link to={`${SIGN_IN_PATH}?next=${view}`} class="button">
          Sign in
        </Link>
      </Empty>
    );
  }
  return <matchedView.Page queue={queue} />;
}
