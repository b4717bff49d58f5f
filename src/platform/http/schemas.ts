import { z } from 'zod';
import { MAX_SCOPES } from '../../domain/cards/limits.js';
import { DNS_LABEL } from '../../domain/cards/names.js';
import { SCOPE_PATTERN } from '../../domain/cards/restriction.js';
import { parseHttpUrl } from '../../domain/cards/urls.js';

export const labelSchema = z
  .string()
  .regex(DNS_LABEL, 'must be one DNS label: up to 63 lower-case letters, digits and inner hyphens');

/** An id in a path. A malformed id gets 404, not a validation error. */
export const idSchema = z.string();

/** The name of a client, an owner or another resource that an operator creates. */
export const nameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.:@-]{0,99}$/,
    'must be up to 100 letters, digits and . _ - : @, starting with a letter or digit',
  );

export const scopeSchema = z
  .string()
  .regex(
    SCOPE_PATTERN,
    'must be up to 128 visible ASCII characters, without quotes or backslashes',
  );

export const scopesSchema = z
  .array(scopeSchema)
  .max(MAX_SCOPES)
  .transform((scopes) => [...new Set(scopes)]);

export const httpUrlSchema = z.string().transform((text, context) => {
  const url = parseHttpUrl(text);
  if (typeof url !== 'string') return url.href;
  context.addIssue({ code: 'custom', message: url });
  return z.NEVER;
});

export const cardSchema = z.looseObject({}).describe('An Agent Card of any A2A version.');

export const warningSchema = z
  .object({ code: z.string(), path: z.string(), message: z.string() })
  .meta({ id: 'Warning' });

export const cursorSchema = z.string().optional().describe('The `next` of the previous page.');

export function createLimitSchema(
  defaultLimit: number,
  max: number,
): z.ZodDefault<z.ZodCoercedNumber> {
  const error = `must be an integer from 1 to ${max}`;
  return z.coerce
    .number({ error })
    .int({ error })
    .min(1, { error })
    .max(max, { error })
    .default(defaultLimit);
}
