import type { z } from 'zod';
import { Problem } from '../../common/problem.js';
import { joinPath } from '../../common/text.js';

/** `schema` is the server's, so that a dry run reports the same validation errors. */
export function parseWithSchema<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const messages = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.reduce<string>(joinPath, '')}: ${message}.` : `${message}.`,
  );
  throw new Problem('invalid_request', messages.join(' '));
}
