import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';

interface Props {
  summary: ComponentChildren;
  defaultOpen?: boolean;
  children: ComponentChildren;
}

/** `children` are rendered, and so make requests, only while it is open. */
export function Disclosure({ summary, defaultOpen = false, children }: Props): VNode {
  const [isOpen, setOpen] = useState(defaultOpen);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div class="disclosed">{children}</div>}
    </details>
  );
}
