import type { z } from 'zod';
import { assertStorable, type Json } from '../../domain/cards/document.js';
import { Problem } from '../../common/problem.js';

/**
 * `position` is the last item's sort key, not an offset, so changes to other items do not shift
 * pages.
 */
export function encodeCursor(position: unknown): string {
  return Buffer.from(JSON.stringify(position)).toString('base64url');
}

export function decodeCursor<Position>(
  schema: z.ZodType<Position>,
  cursor: string | undefined,
): Position | undefined {
  if (cursor === undefined) return undefined;
  try {
    const position = JSON.parse(Buffer.from(cursor, 'base64url').toString()) as Json;
    assertStorable(position);
    return schema.parse(position);
  } catch {
    throw new Problem('invalid_cursor', 'The cursor is not the "next" of an earlier response.', {
      field: 'cursor',
    });
  }
}
