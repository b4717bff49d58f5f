import type { Json } from '../cards/document.js';
import { joinPath } from '../../common/text.js';

export interface CardText {
  text: string;
  /** The name of the member whose value is `text`. Empty if `text` is itself a member name. */
  key: string;
  /** The path from the root. The array is reused, so it is valid only during the callback. */
  keys: readonly (string | number)[];
}

/** Visits every string in a card, member names included. */
export function visitTexts(card: Json, visit: (text: CardText) => void): void {
  const keys: (string | number)[] = [];
  function walk(value: Json, key: string): void {
    if (typeof value === 'string') visit({ text: value, key, keys });
    if (typeof value !== 'object' || value === null) return;
    for (const [name, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      keys.push(name);
      if (typeof name === 'string') visit({ text: name, key: '', keys });
      walk(child, typeof name === 'string' ? name : key);
      keys.pop();
    }
  }
  walk(card, '');
}

export function getTextPath({ keys }: CardText): string {
  return keys.reduce<string>(joinPath, '');
}
