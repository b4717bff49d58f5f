import { isObject, parseJson, type Json } from './document.js';
import { Field } from './field.js';
import { MAX_INDEXED_DESCRIPTION, MAX_INDEXED_NAME } from './limits.js';
import { deduplicate } from '../../common/collections.js';
import { isSmallInput, withOffload } from '../../common/offload.js';
import { truncate } from '../../common/text.js';

/** Divided equally among a card's skills, to bound the memory of the largest card. */
const MAX_CHARACTERS_PER_CARD = 256 * 1024;

/** The searchable text of an agent's overview, or of one of its skills. */
export interface Passage {
  /** Empty for the overview. */
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
}

export type Passages = [overview: Passage, ...skills: Passage[]];

export type FieldTexts = [title: string, description: string, tags: string, examples: string];

export function readPassages(cardText: string): Passages {
  return readCardPassages(parseJson(cardText));
}

export function readCardPassages(value: Json): Passages {
  const card = Field.createRoot(value, []);
  const capabilities = card.get('capabilities');
  const skills = [
    ...card.get('skills').readItems(),
    ...(Array.isArray(capabilities.value) ? capabilities.readItems() : []),
  ];
  const maxLength = Math.min(MAX_INDEXED_DESCRIPTION, MAX_CHARACTERS_PER_CARD / skills.length);
  return [
    { ...readPassage(card, MAX_INDEXED_DESCRIPTION), id: '' },
    ...skills.map((skill) => readPassage(skill, Math.floor(maxLength))).filter(({ id }) => id),
  ];
}

export const readPassagesOffloaded = withOffload(readPassages, isSmallInput);

/** The text of each field that has a separate search weight. */
export function getFieldTexts({ id, name, description, tags, examples }: Passage): FieldTexts {
  const title = id === name ? id : `${name} ${id}`;
  return [title, description, tags.join(' '), examples.join(' ')];
}

function readPassage(field: Field, maxLength: number): Passage {
  const truncateLabel = (text = ''): string => truncate(text, MAX_INDEXED_NAME);
  const name = truncateLabel(
    isObject(field.value) ? field.get('name').readText() : field.readText(),
  );
  const id = truncateLabel(field.get('id').readText() ?? field.get('skillId').readText()) || name;

  let remainingLength = maxLength;
  const truncateToBudget = (text: string): string => {
    const truncated = remainingLength > 0 ? truncate(text, remainingLength) : '';
    remainingLength -= truncated.length;
    return truncated;
  };
  const truncateAll = (texts: string[]): string[] => texts.map(truncateToBudget).filter(Boolean);
  const tags = truncateAll(deduplicate(field.get('tags').readTexts()));
  const [description = ''] = truncateAll(field.get('description').readTexts());
  const examples = truncateAll(field.get('examples').readTexts());
  return { id, name: name || id, description, tags, examples };
}
