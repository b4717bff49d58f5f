import { z } from 'zod';
import { parseNetwork } from '../../common/networks.js';

// Each error message is appended to the name of its setting.

export function createNumberSchema(min: number, max: number): z.ZodCoercedNumber {
  const error = `must be a number from ${min} to ${max}`;
  return z.coerce.number({ error }).min(min, { error }).max(max, { error });
}

export function createIntegerSchema(min: number, max: number): z.ZodCoercedNumber {
  return createNumberSchema(min, max).int({ error: 'must be an integer' });
}

export function createEnumSchema<const T extends readonly [string, ...string[]]>(
  values: T,
): z.ZodEnum<{ [V in T[number]]: V }> {
  return z.enum(values, { error: `must be one of ${values.join(', ')}` });
}

export function reportIssue(context: z.RefinementCtx, message: string): never {
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
}

export const listSchema = z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean));

export const networksSchema = listSchema.transform((entries, context) =>
  entries.map(
    (entry) =>
      parseNetwork(entry) ??
      reportIssue(context, `has "${entry}", which is not a CIDR or an IP address`),
  ),
);

/** An empty variable is treated as unset, so `none` denotes the empty list. */
export const networksOrNoneSchema = z
  .string()
  .transform((text) => (text === 'none' ? '' : text))
  .pipe(networksSchema);

export const domainNameSchema = z
  .string()
  .transform((name) => name.toLowerCase().replace(/\.$/, ''))
  .refine((name) => /^[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/.test(name), 'must be a domain name');
