import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { escapeInvisible } from '../format.js';
import { showToast } from './action.js';
import { Icon } from './icon.js';
import { ColouredJson } from './json.js';

/** `text` is the value to copy. `json`, if set, is the formatted text to display. */
export function Code({ label, text, json }: { label: string; text: string; json?: string }): VNode {
  const block = useRef<HTMLPreElement>(null);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      showToast('good', 'Copied.');
    } catch {
      // The Clipboard API is unavailable on plain HTTP.
      getSelection()?.selectAllChildren(block.current as Node);
      showToast('info', 'It is selected: copy it with the keyboard.');
    }
  };
  return (
    <div class="code">
      <div class="code-header">
        {label}
        <button
          type="button"
          class="button quiet"
          aria-label={`Copy: ${label}`}
          onClick={() => void copy()}
        >
          <Icon name="copy" />
          Copy
        </button>
      </div>
      <pre ref={block} tabIndex={0}>
        {json ? <ColouredJson text={escapeInvisible(json)} /> : escapeInvisible(text)}
      </pre>
    </div>
  );
}
