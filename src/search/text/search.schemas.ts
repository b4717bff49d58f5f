import { z } from 'zod';

export const MAX_QUERY_LENGTH = 2000;

export const queryTextSchema = z
  .string()
  .trim()
  .min(1, 'must not be empty')
  .max(MAX_QUERY_LENGTH, `may have ${MAX_QUERY_LENGTH} characters`);

export const searchMethodSchema = z.object({
  mode: z.enum(['lexical', 'hybrid']),
  notice: z.string().optional().describe('Why semantic search is missing, in whole or in part.'),
});

export type SearchMethod = z.infer<typeof searchMethodSchema>;
