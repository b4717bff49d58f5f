import { joinPath } from '../../common/text.js';
import { isObject, type Json, type JsonObject } from './document.js';

export const MAX_DIFFERENCES = 200;

export interface Difference {
  path: string;
  kind: 'added' | 'removed' | 'changed';
  from?: Json;
  to?: Json;
}

/** Compares two cards. Skills are matched by `id`, so an insertion does not shift the others. */
export function diffJson(before: Json, after: Json): Difference[] {
  const differences: Difference[] = [];

  function compare(from: Json | undefined, to: Json | undefined, path: string): void {
    if (from === to || differences.length >= MAX_DIFFERENCES) return;
    const [left, right] = getChildrenByPath(from, to, path) ?? [];
    if (left && right) {
      for (const child of new Set([...left.keys(), ...right.keys()])) {
        compare(left.get(child), right.get(child), child);
      }
    } else {
      const kind = from === undefined ? 'added' : to === undefined ? 'removed' : 'changed';
      differences.push({ path, kind, from, to });
    }
  }

  compare(before, after, '');
  return differences;
}

/** Returns the children of `from` and `to` by path, if both are objects or both are arrays. */
function getChildrenByPath(
  from: Json | undefined,
  to: Json | undefined,
  path: string,
): Map<string, Json>[] | undefined {
  if (isObject(from) && isObject(to))
    return [from, to].map((object) => indexMembersByPath(object, path));
  if (!Array.isArray(from) || !Array.isArray(to)) return undefined;

  const indexesById = [from, to].map((items) => indexItemsById(items, path));
  if (indexesById[0]?.size === from.length && indexesById[1]?.size === to.length)
    return indexesById;
  return [from, to].map(
    (items) => new Map(items.map((item, index) => [joinPath(path, index), item])),
  );
}

function indexMembersByPath(object: JsonObject, path: string): Map<string, Json> {
  return new Map(Object.entries(object).map(([key, value]) => [joinPath(path, key), value]));
}

function indexItemsById(items: Json[], path: string): Map<string, Json> {
  return new Map(
    items.flatMap((item): [string, Json][] =>
      isObject(item) && typeof item.id === 'string' ? [[`${path}[id=${item.id}]`, item]] : [],
    ),
  );
}
