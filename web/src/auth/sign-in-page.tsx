import type { VNode } from 'preact';
import type { SignIn } from '../api/types.js';
import logo from '../logo.svg';
import { navigate, useRoute, withQuery } from '../router.js';
import { useStore } from '../store.js';
import { onSubmit, useTask } from '../ui/forms.js';
import { Notice, useTitle } from '../ui/page.js';
import { redirectToProvider } from './oidc.js';
import { signInNotice, signInWithSecret } from './session.js';

export const SIGN_IN_PATH = 'sign-in';

export function SignInPage({ options }: { options: SignIn }): VNode {
  useTitle('Sign in');
  const notice = useStore(signInNotice);
  const { segments, query } = useRoute();
  const returnTo = segments[0] === SIGN_IN_PATH ? (query.get('next') ?? '') : withQuery();
  const task = useTask();

  const handleSubmit = onSubmit((getField) =>
    task.run(async () => {
      await signInWithSecret(getField('id'), getField('secret'));
      navigate(returnTo, { replace: true });
    }),
  );
  const continueAnonymously = (): void => {
    signInNotice.set(undefined);
    navigate(returnTo);
  };

  return (
    <main class="gate">
      <form class="panel gate-panel" onSubmit={handleSubmit}>
        <img src={logo} alt="" width={44} height={44} />
        <h1>Sign in to Rollcall</h1>
        {(task.error ?? notice) && (
          <Notice tone={task.error ? 'bad' : 'warn'}>{task.error?.message ?? notice}</Notice>
        )}
        {options.issuers.map((issuer) => (
          <button
            key={issuer.name}
            type="button"
            class="button primary"
            onClick={() => task.run(() => redirectToProvider(issuer, returnTo))}
          >
            Continue with {issuer.name}
          </button>
        ))}
        {options.issuers.length > 0 && <p class="divider">or as a client</p>}
        <label class="field">
          Client id
          <input
            name="id"
            required
            autocomplete="username"
            autocapitalize="none"
            spellcheck={false}
          />
        </label>
        <label class="field">
          Client secret
          <input name="secret" type="password" required autocomplete="current-password" />
        </label>
        <button
          class={`button ${options.issuers.length > 0 ? '' : 'primary'}`}
          disabled={task.isRunning}
        >
          Sign in
        </button>
        {options.anonymousReads !== 'none' && (
          <button type="button" class="button quiet" onClick={continueAnonymously}>
            Continue without signing in
          </button>
        )}
        <p class="muted small">
          On a terminal, <code>rollcall serve</code> prints a link that signs you in. The client{' '}
          <code>admin</code> has its secret in <code>ROLLCALL_ADMIN_SECRET</code>, or in the file{' '}
          <code>admin-secret</code> in the data folder.
        </p>
      </form>
    </main>
  );
}
