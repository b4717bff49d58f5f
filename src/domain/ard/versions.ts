import { parse } from 'semver';
import { z } from 'zod';

export interface Versioned {
  version?: string;
  updatedAt?: string;
}

type Comparator = (a: Versioned, b: Versioned) => number;

const dateTimeSchema = z.iso.datetime({ offset: true });

/**
 * The latest of `entries`, which must not be empty (ARD §4.6). The order is SemVer precedence if all
 * have such a version, then `updatedAt` if all have one. The first entry wins a tie.
 */
export function selectLatest<T extends Versioned>(entries: readonly T[]): T {
  const comparators: Comparator[] = [];
  if (entries.every(({ version }) => isSemVer(version))) comparators.push(compareVersions);
  if (entries.every(({ updatedAt }) => dateTimeSchema.safeParse(updatedAt).success))
    comparators.push((a, b) => Date.parse(a.updatedAt ?? '') - Date.parse(b.updatedAt ?? ''));
  return entries.reduce((latest, entry) => {
    const order = comparators.reduce((result, compare) => result || compare(entry, latest), 0);
    return order > 0 ? entry : latest;
  });
}

/** The `semver` library also accepts a leading `v` and surrounding spaces, which SemVer does not. */
function isSemVer(version = ''): boolean {
  return /^\d\S*$/.test(version) && parse(version) !== null;
}

function compareVersions(a: Versioned, b: Versioned): number {
  return parse(a.version)?.compare(b.version ?? '') ?? 0;
}
