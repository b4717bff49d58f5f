import { diffWordsWithSpace } from 'diff';
import type { ComponentChildren, VNode } from 'preact';
import { escapeInvisible } from '../format.js';

const MAX_VALUE_LENGTH = 4000;
/** Above this edit count, the whole value is highlighted. */
const MAX_EDITS = 100;

export interface Difference {
  path: string;
  from?: unknown;
  to?: unknown;
}

export function Differences({ differences }: { differences: Difference[] }): VNode {
  return (
    <div class="differences">
      {differences.map((difference, index) => (
        <Change key={index} {...difference} />
      ))}
    </div>
  );
}

function Change({ path, from, to }: Difference): VNode {
  const [before, after] = [formatValue(from), formatValue(to)];
  const parts =
    before && after ? diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS }) : undefined;
  const renderHighlighted = (side: 'added' | 'removed'): ComponentChildren =>
    parts?.map((part) =>
      part[side] ? <mark>{part.value}</mark> : !part.added && !part.removed && part.value,
    );
  return (
    <div>
      <div class="path">{escapeInvisible(path)}</div>
      {before && <del class="bad">{renderHighlighted('removed') ?? before}</del>}
      {after && <ins class="good">{renderHighlighted('added') ?? after}</ins>}
    </div>
  );
}

function formatValue(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const text = JSON.stringify(value, null, 2);
  const omittedLength = text.length - MAX_VALUE_LENGTH;
  return escapeInvisible(
    omittedLength > 0
      ? `${text.slice(0, MAX_VALUE_LENGTH)}… (${omittedLength} more characters)`
      : text,
  );
}
