import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { toApiError } from '../api/http.js';
import { Store, useStore } from '../store.js';
import type { Tone } from './badges.js';
import { onSubmit, useTask } from './forms.js';
import { Notice } from './page.js';

const TOAST_DURATION_MS = 6000;

const toast = new Store<{ tone: Tone; text: string } | undefined>(undefined);

export function showToast(tone: Tone, text: string): void {
  const message = { tone, text };
  toast.set(message);
  setTimeout(() => toast.value === message && toast.set(undefined), TOAST_DURATION_MS);
}

export function Toast(): VNode {
  const message = useStore(toast);
  return (
    <div class="toast" aria-live="polite">
      {message && <Notice tone={message.tone}>{message.text}</Notice>}
    </div>
  );
}

interface ActionProps {
  label: string;
  variant?: 'primary' | 'danger' | 'quiet';
  /** If set, a confirmation dialog shows it above `children`. */
  question?: string;
  children?: ComponentChildren;
  /** Resolves with the success message. `getField` reads the dialog's form controls. */
  run: (getField: (name: string) => string) => Promise<string>;
}

/** A button that runs a mutation and reports its result. */
export function Action(props: ActionProps): VNode {
  const { label, variant = '', question, run } = props;
  const [isDialogOpen, setDialogOpen] = useState(false);
  const task = useTask();
  const runWithoutDialog = (): Promise<void> =>
    run(() => '').then(
      (outcome) => showToast('info', outcome),
      (error: unknown) => showToast('bad', toApiError(error).message),
    );
  const handleClick = (): void => {
    if (question) setDialogOpen(true);
    else if (!task.isRunning) task.run(runWithoutDialog);
  };
  return (
    <>
      <button
        type="button"
        class={`button ${variant}`}
        aria-disabled={task.isRunning}
        onClick={handleClick}
      >
        {label}
      </button>
      {isDialogOpen && <Confirmation {...props} onClose={() => setDialogOpen(false)} />}
    </>
  );
}

function Confirmation({
  label,
  question,
  children,
  run,
  onClose,
}: ActionProps & { onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const task = useTask();
  useEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  const handleSubmit = onSubmit((getField) =>
    task.run(async () => {
      showToast('info', await run(getField));
      close();
    }),
  );
  return (
    <dialog ref={dialog} class="panel" aria-labelledby={titleId} onClose={onClose}>
      <form class="stack" onSubmit={handleSubmit}>
        <h2 id={titleId}>{question}</h2>
        {children}
        {task.error && <Notice tone="bad">{task.error.message}</Notice>}
        <div class="actions end">
          <button type="button" class="button" onClick={close}>
            Cancel
          </button>
          <button class="button primary danger" disabled={task.isRunning}>
            {label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
