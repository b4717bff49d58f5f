import { isObject, type Json, type JsonObject } from '../cards/document.js';
import { ANY, type Member, type Shape } from './shapes.js';

export type Keys = readonly (string | number)[];

/** A part of the card that is not in the payload. */
export interface Omission {
  keys: Keys;
  value: Json;
}

export interface Projection {
  payload: JsonObject;
  /** Only the outermost omitted values. */
  omissions: Omission[];
}

export interface Model {
  shape: Shape;
  /** True for values that are removed at any depth, in addition to members with a default value. */
  shouldPrune: (value: Json) => boolean;
  /** True for a member that `shape` lacks and the signer's newer schema has. */
  isNewMember?: (name: string, parentKeys: Keys) => boolean;
}

export function isBlank(value: Json): boolean {
  if (typeof value !== 'object') return value === '';
  return value === null || (Array.isArray(value) ? value : Object.keys(value)).length === 0;
}

/** Returns the payload that a signer with this `Model` signs, and the values that it omits. */
export function projectCard(
  card: JsonObject,
  { shape: rootShape, shouldPrune, isNewMember }: Model,
): Projection {
  const omissions: Omission[] = [];
  const keys: (string | number)[] = [];

  function recordOmission(key: string | number, value: Json): undefined {
    omissions.push({ keys: [...keys, key], value });
    return undefined;
  }

  function projectChild(
    key: string | number,
    value: Json,
    shape: Shape,
    dropsDefault = false,
  ): Json | undefined {
    const omissionCount = omissions.length;
    keys.push(key);
    const result = projectValue(value, shape);
    keys.pop();
    const isDropped =
      result === undefined || shouldPrune(result) || (dropsDefault && isDefault(result, shape));
    if (!isDropped) return result;
    omissions.length = omissionCount;
    return recordOmission(key, value);
  }

  function projectValue(value: Json, shape: Shape): Json | undefined {
    if (shape.kind === 'message') {
      return isObject(value) ? projectMessage(value, shape.getMembers(value)) : undefined;
    }
    const elementShape = shape.kind === 'any' ? ANY : shape.of;
    if (Array.isArray(value) && shape.kind !== 'map') {
      return value
        .map((item, index) => projectChild(index, item, elementShape))
        .filter((item) => item !== undefined);
    }
    if (isObject(value) && shape.kind !== 'list') {
      return buildObject(
        Object.entries(value).map(([key, item]) => [key, projectChild(key, item, elementShape)]),
      );
    }
    return shape.kind === 'any' ? value : undefined;
  }

  /** A2A declares its flags as `optional`, so `false` is kept, as is an empty message. */
  function inferNewMember(name: string, value: Json): Member | undefined {
    if (value === null || !isNewMember?.(name, keys)) return undefined;
    return { shape: ANY, keepsDefault: value === false || isObject(value) };
  }

  function projectMessage(message: JsonObject, members: ReadonlyMap<string, Member>): JsonObject {
    return buildObject(
      Object.entries(message).map(([key, value]) => {
        const name = members.has(key) ? key : toCamelCase(key);
        const member = members.get(name) ?? inferNewMember(key, value);
        if (!member) return [key, recordOmission(key, value)];
        // Every model treats null as an absent member.
        if (value === null || member.isImplied?.(value, message)) return [key, undefined];
        const omissionCount = omissions.length;
        const result = projectChild(key, value, member.shape, !member.keepsDefault);
        if (name !== key) {
          // The signer read this spelling, but a client that ignores it parses a different card.
          omissions.length = omissionCount;
          recordOmission(key, value);
        }
        return [name, result];
      }),
    );
  }

  return { payload: projectValue(card, rootShape) as JsonObject, omissions };
}

/** A message that is present is never a default, however empty. */
function isDefault(value: Json, shape: Shape): boolean {
  return shape.kind !== 'message' && (value === false || isBlank(value));
}

function buildObject(entries: [string, Json | undefined][]): JsonObject {
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as JsonObject;
}

function toCamelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}
