import type { VNode } from 'preact';
import { session, signInNotice } from '../auth/session.js';
import { SIGN_IN_PATH, SignInPage } from '../auth/sign-in-page.js';
import { useRoute } from '../router.js';
import { useStore } from '../store.js';
import { Empty, Skeleton } from '../ui/page.js';
import { Workspace } from './workspace.js';

export function App(): VNode {
  const { options, identity, error } = useStore(session);
  const notice = useStore(signInNotice);
  const [view] = useRoute().segments;
  if (!options) {
    return (
      <main class="gate">
        {error ? (
          <Empty icon="warning" title="Cannot reach Rollcall">
            <p>{error} This page keeps trying.</p>
          </Empty>
        ) : (
          <Skeleton />
        )}
      </main>
    );
  }
  // After a session ends, show the notice instead of silently falling back to anonymous access.
  const mustSignIn = !identity && (options.anonymousReads === 'none' || notice !== undefined);
  if (mustSignIn || view === SIGN_IN_PATH) return <SignInPage options={options} />;
  // Changing `key` discards the state that was loaded under another identity.
  return <Workspace key={identity?.id ?? ''} />;
}
