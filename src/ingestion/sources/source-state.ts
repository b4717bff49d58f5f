import { isDeepStrictEqual } from 'node:util';
import { compareText, toPrintable } from '../../common/text.js';
import type { SkippedEntry, Source, SourceState } from './source.js';
import type { SourceView } from './sources.schemas.js';

const MAX_SKIPPED_LISTED = { ard: 50, rollcall: 50, kubernetes: 1000 };

/** Without `skipped`, as after a failure, the stored entries remain. */
export type SyncOutcome = Partial<Pick<SourceState, 'error' | 'skipped' | 'replica'>>;

/** An unchanged outcome returns `source`. It is not logged, so it triggers no webhook or NOTIFY. */
export function withOutcome(source: Source, { error, skipped, replica }: SyncOutcome): Source {
  const { since, ...previous } = source.state;
  const { skippedCount, skipped: listed } = skipped
    ? truncateSkipped(skipped, MAX_SKIPPED_LISTED[source.type])
    : previous;
  const state = {
    skipped: listed,
    ...(skippedCount !== undefined && { skippedCount }),
    ...(error !== undefined && { error: toPrintable(error) }),
    ...(replica !== undefined && { replica }),
  };
  if (since && isDeepStrictEqual(previous, state)) return source;
  return { ...source, state: { since: new Date().toISOString(), ...state } };
}

export function getOutcomeVerb(outcome: SyncOutcome | undefined): string {
  if (!outcome) return 'updated';
  return outcome.error === undefined ? 'synced' : 'sync_failed';
}

export function toSourceView(source: Source, agentCount: number): SourceView {
  const { id, type, url, owner, namespace, remoteNamespace, interval, visibility } = source;
  const { probe, clientId, selector } = source;
  const { since, error, skipped, skippedCount, replica } = source.state;
  return {
    name: id,
    type,
    url,
    owner,
    namespace,
    remoteNamespace,
    interval,
    visibility,
    probe,
    clientId,
    selector,
    state: { agents: agentCount, since, error, skipped, skippedCount, replica },
  };
}

function truncateSkipped(entries: SkippedEntry[], maxCount: number): SourceState {
  const skipped = entries
    .toSorted(
      (a, b) =>
        Number(a.isExpected ?? false) - Number(b.isExpected ?? false) ||
        compareText(a.name, b.name) ||
        compareText(a.reason, b.reason),
    )
    .slice(0, maxCount)
    .map(({ name, reason }) => ({ name, reason: toPrintable(reason) }));
  return entries.length > maxCount ? { skipped, skippedCount: entries.length } : { skipped };
}
