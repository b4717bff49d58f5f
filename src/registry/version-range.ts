import { parse, type Comparator, type Range, type SemVer } from 'semver';

const MAX_CACHED_VERSIONS = 10_000;
/** Matches every valid version. For an invalid one, `parse` constructs an error, which is slow. */
const VERSION_PATTERN = /^\s*v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}([-+]|\s*$)/;

/** A fleet has few distinct versions, and parsing one costs more than the rest of a match. */
const parsedVersions = new Map<string, SemVer | null>();

/** `version` is from a card, so it may be any text, such as a commit hash or a date. */
export function isInRange(version: string, range: Range): boolean {
  if (parsedVersions.size >= MAX_CACHED_VERSIONS) parsedVersions.clear();
  const parsed = parsedVersions.getOrInsertComputed(version, parseVersion);
  if (parsed === null) return false;
  // `test` takes ten times as long, and a query tests every distinct version of the fleet.
  if (parsed.prerelease.length > 0) return range.test(parsed);
  return range.set.some((comparators) => comparators.every((item) => isSatisfied(item, parsed)));
}

/** `release` must have no prerelease, so it follows every prerelease of the same version. */
function isSatisfied({ operator, semver, value }: Comparator, release: SemVer): boolean {
  if (value === '') return true;
  const order = release.compareMain(semver) || semver.prerelease.length;
  if (order === 0) return operator !== '<' && operator !== '>';
  return operator.startsWith(order > 0 ? '>' : '<');
}

/** Pads a partial version such as "1" or "1.2", which is common in cards, to three components. */
function parseVersion(version: string): SemVer | null {
  const padded = version.replace(
    /^v?(\d+)(\.\d+)?$/,
    (_, major: string, minor: string | undefined) => `${major}${minor ?? '.0'}.0`,
  );
  return VERSION_PATTERN.test(padded) ? parse(padded) : null;
}
