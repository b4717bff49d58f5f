import type { z } from 'zod';
import { Problem } from '../../common/problem.js';
import { decodeCursor } from '../../platform/http/cursor.js';

/** Decodes a cursor. The error names ARD's `pageToken` parameter. */
export function decodePageToken<Position>(
  schema: z.ZodType<Position>,
  token: string | undefined,
): Position | undefined {
  try {
    return decodeCursor(schema, token || undefined);
  } catch {
    throw new Problem(
      'invalid_cursor',
      'Invalid pageToken: it must be the pageToken of an earlier response.',
    );
  }
}
