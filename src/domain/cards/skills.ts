import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { truncate } from '../../common/text.js';
import type { CardProfile, Dialect } from './card.js';
import { isObject } from './document.js';
import type { Field } from './field.js';
import { MAX_CAPABILITIES, MAX_INDEXED_NAME, MAX_SKILLS } from './limits.js';
import { toCapabilityKey, toLabel } from './names.js';

type SkillProfile = Pick<
  CardProfile,
  'skillIds' | 'skillNames' | 'tags' | 'aliases' | 'inputModes' | 'outputModes'
>;

interface Skill {
  id?: string;
  name?: string;
  tags?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

const NON_ASCII = /\P{ASCII}/u;
const MEDIA_TYPE_BY_SHORTHAND = new Map([
  ['text', 'text/plain'],
  ['json', 'application/json'],
  ['data', 'application/json'],
  ['image', 'image/*'],
  ['audio', 'audio/*'],
  ['video', 'video/*'],
]);

/** Returns a lower-case media type without parameters. Shorthands such as `text` are expanded. */
export function normaliseMode(mode: string): string {
  const type = truncate(mode.split(';', 1)[0] ?? '', MAX_INDEXED_NAME)
    .trim()
    .toLowerCase();
  return MEDIA_TYPE_BY_SHORTHAND.get(type) ?? type;
}

/** Reads capability keys and modes from `skills` and from a `capabilities` array. */
export function readSkillProfile(card: Field, dialect: Dialect): SkillProfile {
  const isStrict = dialect !== '0.1' && dialect !== 'capability-list';
  const capabilities = card.get('capabilities');
  const capabilityFields = Array.isArray(capabilities.value) ? readBoundedItems(capabilities) : [];
  const skillFields = readBoundedItems(
    card.get('skills').warnIfMissing(dialect !== 'capability-list'),
  );
  const seenIds = new Set<string>();
  const skills: Skill[] = [
    ...skillFields.map((skill) => readSkill(skill, isStrict, seenIds)),
    ...capabilityFields.map(readListedCapability),
  ];

  const toKeys = (names: (string | undefined)[]): string[] =>
    deduplicate(names.filter((name) => name !== undefined).map(toCapabilityKey));
  const tags = deduplicate(skills.flatMap((skill) => skill.tags ?? []));
  if (tags.length + 2 * skills.length > MAX_CAPABILITIES) {
    const detail = `The card exceeds the limit of ${MAX_CAPABILITIES} capabilities (skill ids, names and tags).`;
    throw new Problem('too_large', detail, { field: 'skills' });
  }

  const readDefaultModes = (name: string): string[] => {
    const field = card.get(name).warnIfMissing(isStrict);
    return field.isPresent || dialect !== '0.1' ? readModes(field, isStrict) : ['text/plain'];
  };
  return {
    skillIds: toKeys(skills.map(({ id }) => id)),
    skillNames: toKeys(skills.map(({ name }) => name)),
    tags: toKeys(tags),
    ...collectAliases([...skills.flatMap(({ id, name }) => [id ?? '', name ?? '']), ...tags]),
    inputModes: deduplicate([
      ...readDefaultModes('defaultInputModes'),
      ...skills.flatMap((skill) => skill.inputModes ?? []),
    ]),
    outputModes: deduplicate([
      ...readDefaultModes('defaultOutputModes'),
      ...skills.flatMap((skill) => skill.outputModes ?? []),
    ]),
  };
}

export function collectAliases(names: string[]): Pick<CardProfile, 'aliases'> {
  const entries = names
    .filter((name) => NON_ASCII.test(name))
    .map((name) => [toLabel(name), toCapabilityKey(name)] as const)
    .filter(([alias, key]) => alias !== key);
  return entries.length > 0 ? { aliases: Object.fromEntries(entries) } : {};
}

function readBoundedItems(list: Field): Field[] {
  const items = list.readItems();
  if (items.length > MAX_SKILLS) {
    const detail = `${list.path} has ${items.length} entries, and the limit is ${MAX_SKILLS}.`;
    throw new Problem('too_large', detail, { field: list.path });
  }
  return items;
}

function readSkill(skill: Field, isStrict: boolean, seenIds: Set<string>): Skill {
  if (!isObject(skill.value)) {
    skill.warnWrongType('an object');
    return typeof skill.value === 'string' ? { id: skill.readText() } : {};
  }
  const idField = skill.get('id').warnIfMissing();
  const id =
    idField.readText() ?? (skill.has('skill_id') ? skill.get('skill_id').readText() : undefined);
  if (id !== undefined) {
    if (seenIds.has(id)) idField.warn('duplicate_skill', 'An earlier skill has the same id.');
    seenIds.add(id);
  }
  skill.get('description').warnIfMissing(isStrict).readText();
  skill.get('examples').readTexts();
  return {
    id,
    name: skill.get('name').warnIfMissing().readText(),
    tags: readTags(skill.get('tags').warnIfMissing(isStrict)),
    inputModes: readModes(skill.get('inputModes'), isStrict),
    outputModes: readModes(skill.get('outputModes'), isStrict),
  };
}

/** In a `capabilities` array the name is the identifier, so it ranks as a skill's id does. */
function readListedCapability(capability: Field): Skill {
  if (!isObject(capability.value)) return { id: capability.readText() };
  const name = capability.get('name').warnIfMissing(!capability.has('id')).readText();
  return { id: capability.get('id').readText() ?? name, name };
}

function readTags(field: Field): string[] {
  const tags = field.readTexts();
  if (typeof field.value !== 'string') return tags;
  // Accepts a comma-separated string, such as "billing, refunds", instead of an array.
  return tags.flatMap((text) => text.split(',').flatMap((tag) => tag.trim() || []));
}

function readModes(modes: Field, isStrict: boolean): string[] {
  return modes.readItems().flatMap((field) => {
    const mode = field.readText();
    if (mode === undefined) return [];
    if (isStrict && !mode.includes('/')) {
      field.warn('not_a_media_type', 'A mode should be a media type, such as "text/plain".');
    }
    return normaliseMode(mode);
  });
}
