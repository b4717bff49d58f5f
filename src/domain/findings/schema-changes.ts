import type { Field } from '../cards/field.js';
import { deduplicate } from '../../common/collections.js';
import { quote } from '../../common/text.js';
import { getListedCapabilities } from './audit.js';

export type BreakingChange = [path: string, change: string];

/** Returns the breaking changes in the JSON Schemas of a `capabilities` array. */
export function findSchemaChanges(before: Field, after: Field): BreakingChange[] {
  const indexByName = (root: Field): Map<string | undefined, Field> =>
    new Map(getListedCapabilities(root).map((entry) => [entry.get('name').readText(), entry]));
  const previousByName = indexByName(before);
  return [...indexByName(after)].flatMap(([name, capability]) => {
    const previous = previousByName.get(name);
    if (!previous) return [];
    return (['inputSchema', 'outputSchema'] as const).flatMap((schemaName) =>
      compareSchemas(
        previous.get(schemaName),
        capability.get(schemaName),
        schemaName === 'inputSchema',
      ),
    );
  });
}

/** An input schema may only widen, and an output schema may only narrow. */
function compareSchemas(before: Field, after: Field, isInput: boolean): BreakingChange[] {
  if (!before.isPresent) return [];
  if (!after.isPresent) return isInput ? [] : [[after.path, 'This output was removed']];

  const changes: BreakingChange[] = [];
  const [wider, narrower] = isInput ? [after, before] : [before, after];
  for (const keyword of ['type', 'enum']) {
    const [allowed = [], used = []] = [wider, narrower].map((schema) =>
      schema
        .get(keyword)
        .readItems()
        .map(({ value }) => JSON.stringify(value)),
    );
    if (keyword === 'type' && allowed.includes('"number"')) allowed.push('"integer"');
    if (allowed.length > 0 && (used.length === 0 || findMissing(allowed, used).length > 0))
      changes.push([after.get(keyword).path, `The ${keyword} has changed`]);
  }
  const getRequiredNames = (schema: Field): string[] => schema.get('required').readTexts();
  for (const name of findMissing(getRequiredNames(narrower), getRequiredNames(wider))) {
    const change = `${quote(name)} is ${isInput ? 'now required' : 'no longer guaranteed'}`;
    changes.push([after.get('required').path, change]);
  }

  const getProperties = (schema: Field): Map<string, Field> => {
    const names = schema.get('properties').getKeys();
    const members = schema.get('properties').getMembers();
    return new Map(members.map((member, index) => [names[index] as string, member]));
  };
  const currentProperties = getProperties(after);
  const nestedChanges = [...getProperties(before)].flatMap(([name, previous]): BreakingChange[] => {
    const property = currentProperties.get(name);
    if (property) return compareSchemas(previous, property, isInput);
    return isInput ? [] : [[after.path, `The output ${quote(name)} was removed`]];
  });
  return [
    ...changes,
    ...nestedChanges,
    ...compareSchemas(before.get('items'), after.get('items'), isInput),
  ];
}

export function findMissing(actual: string[], expected: string[]): string[] {
  const actualNames = new Set(actual);
  return deduplicate(expected).filter((name) => !actualNames.has(name));
}
