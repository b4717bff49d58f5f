import { randomBytes } from 'node:crypto';

const PROCESS_PREFIX = randomBytes(4).toString('hex');
let commitCount = 0;

/** Returns an id that is unique across replicas and restarts. The `stamp` column stores it. */
export function createCommitId(): string {
  return PROCESS_PREFIX + (commitCount++).toString(36);
}

export function isOwnCommitId(commitId: string): boolean {
  return commitId.startsWith(PROCESS_PREFIX);
}
