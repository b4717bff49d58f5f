export const MAX_MEMBERS_PER_REQUEST = 500;

type Member = { kind: 'agent'; leaseId: string } | { kind: string; id: string };

/**
 * A lease identifies an agent's member. It survives a refresh that moves the endpoint, and an
 * instance that is deleted and registered again by hand has a new one.
 */
export function getMemberKey(member: Member): string {
  return 'leaseId' in member ? member.leaseId : `${member.kind}/${member.id}`;
}

export function patchMembers<SetMember extends Member>(
  members: readonly SetMember[],
  { add = [], remove = [] }: { add?: SetMember[]; remove?: SetMember[] },
): SetMember[] {
  const memberByKey = new Map([...members, ...add].map((member) => [getMemberKey(member), member]));
  for (const member of remove) memberByKey.delete(getMemberKey(member));
  return [...memberByKey.values()];
}
