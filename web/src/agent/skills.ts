export interface Skill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
}

type Members = Record<string, unknown>;

const readString = (value: unknown): string => (typeof value === 'string' ? value : '');
const readArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const readStrings = (value: unknown): string[] => readArray(value).map(readString).filter(Boolean);

/** A stored card is not normalised: any member may be missing or have the wrong type. */
export function readSkills(card: Members): Skill[] {
  return [...readArray(card.skills), ...readArray(card.capabilities)].map((entry) => {
    const skill = (typeof entry === 'string' ? { name: entry } : (entry ?? {})) as Members;
    return {
      id: readString(skill.id),
      name: readString(skill.name) || readString(skill.id) || 'Unnamed skill',
      description: readString(skill.description),
      tags: readStrings(skill.tags),
      examples: readStrings(skill.examples),
    };
  });
}
