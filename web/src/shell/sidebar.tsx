import type { VNode } from 'preact';
import { session, signOut, usePermissions } from '../auth/session.js';
import { SIGN_IN_PATH } from '../auth/sign-in-page.js';
import logo from '../logo.svg';
import { Link, withQuery } from '../router.js';
import { useStore } from '../store.js';
import { Icon } from '../ui/icon.js';
import { ConnectionIndicator } from './freshness.js';
import { ThemeButton } from './theme.js';
import { VIEWS } from './views.js';

export function Sidebar({
  current,
  pendingCount = 0,
}: {
  current: string;
  pendingCount?: number;
}): VNode {
  const { identity } = useStore(session);
  const { hasScope } = usePermissions();
  return (
    <header class="sidebar">
      <div class="brand">
        <img src={logo} alt="" width={28} height={28} />
        Rollcall
        <ConnectionIndicator />
      </div>
      <nav aria-label="Views">
        {VIEWS.filter(({ requiredScope }) => !requiredScope || hasScope(requiredScope)).map(
          ({ path, label, icon }) => (
            <Link key={path} to={path} isCurrent={path === current}>
              <Icon name={icon} />
              {label}
              {path === 'approvals' && pendingCount > 0 && (
                <span class="count">{pendingCount}</span>
              )}
            </Link>
          ),
        )}
      </nav>
      <div class="utilities">
        <a href="../docs">
          <Icon name="book" />
          <span class="label">API reference</span>
        </a>
        <ThemeButton />
        {identity ? (
          <button title={`Scopes: ${identity.scopes.join(', ')}`} onClick={() => void signOut()}>
            <Icon name="exit" />
            <span class="label">Sign out {identity.id}</span>
          </button>
        ) : (
          <Link to={`${SIGN_IN_PATH}?next=${encodeURIComponent(withQuery())}`}>
            <Icon name="exit" />
            <span class="label">Sign in</span>
          </Link>
        )}
      </div>
    </header>
  );
}
