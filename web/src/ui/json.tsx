import type { VNode } from 'preact';

/** Longer text is not highlighted, because each token creates a DOM element. */
const MAX_COLOURED_LENGTH = 100_000;
/** Matches a JSON string, including the colon after a member name. */
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*":?)/;

/** Renders `text` with JSON syntax highlighting. */
export function ColouredJson({ text }: { text: string }): VNode {
  const parts = text.length > MAX_COLOURED_LENGTH ? [text] : text.split(STRING);
  return (
    <>
      {parts.map((part, index) =>
        index % 2 === 0 ? (
          part
        ) : (
          <span key={index} class={part.endsWith(':') ? 'json-name' : 'json-string'}>
            {part}
          </span>
        ),
      )}
    </>
  );
}
