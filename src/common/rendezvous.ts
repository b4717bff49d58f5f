/**
 * Rendezvous hashing: when a member joins or leaves, only the keys of that member are reassigned.
 */
export function selectMember(key: string, members: readonly string[]): string | undefined {
  if (members.length === 1) return members[0];
  const keyHash = hashFnv1a(key, 0x811c9dc5);
  let selected: string | undefined;
  let maxScore = -1;
  for (const member of members) {
    const score = mixBits(hashFnv1a(member, keyHash));
    if (score > maxScore) [selected, maxScore] = [member, score];
  }
  return selected;
}

/** Runs for every instance on each membership change. A cryptographic hash is 10 times slower. */
function hashFnv1a(text: string, seed: number): number {
  let value = seed;
  for (let index = 0; index < text.length; index++)
    value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value;
}

/** Without this finalizer, FNV-1a ranks names that differ only in the last character unevenly. */
function mixBits(value: number): number {
  const firstRound = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const secondRound = Math.imul(firstRound ^ (firstRound >>> 13), 0xc2b2ae35);
  return (secondRound ^ (secondRound >>> 16)) >>> 0;
}
