import type { Rule } from '../api/types.js';

const disjunctionFormat = new Intl.ListFormat('en', { type: 'disjunction' });

export function describeRule(rule: Rule): string {
  switch (rule.type) {
    case 'require-verified':
      return `${describeSelector(rule)} must be verified.`;
    case 'require-approval':
      return `${describeSelector(rule)} need an admin's approval for each new card.`;
    case 'reserve-capability': {
      const allowedParties = [
        ...(rule.owners ?? []),
        ...(rule.signers ?? []).map((signer) => `agents verified by ${signer}`),
      ];
      return `Only ${disjunctionFormat.format(allowedParties)} may offer ${rule.capability}.`;
    }
    case 'confine-owner':
      return `The endpoints of ${rule.owner} must be at ${disjunctionFormat.format(rule.hosts)}.`;
    case 'require-scope':
      return `Seeing an agent that offers ${rule.capability} needs the scope ${rule.scope}.`;
  }
}

function describeSelector({
  owners,
  capabilities,
}: {
  owners?: string[];
  capabilities?: string[];
}): string {
  if (!owners && !capabilities) return 'All agents';
  return `Agents${owners ? ` of ${disjunctionFormat.format(owners)}` : ''}${capabilities ? ` that offer ${disjunctionFormat.format(capabilities)}` : ''}`;
}
