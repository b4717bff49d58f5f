// The id of a discovered instance's permanent lease is a version 8 UUID with a fixed prefix. So any
// replica can tell which leases discovery manages, and for which pods, without fetching a card.
import { sha256 } from '../../common/text.js';
import type { LeaseRecord } from '../../domain/agents/agent.js';

/** "k8s" in hexadecimal. */
const PREFIX = '6b387300';
/** A random UUID is version 4, and so never matches. */
const ID_PATTERN = new RegExp(`^${PREFIX}-.{4}-8`);

export function deriveLeaseId(identity: string[]): string {
  const digest = sha256(JSON.stringify(identity));
  return digest.replace(/^(.{4})(.{3})(.{3})(.{12}).*/, `${PREFIX}-$1-8$2-8$3-$4`);
}

export function isDiscoveredLease({ id }: Pick<LeaseRecord, 'id'>): boolean {
  return ID_PATTERN.test(id);
}
