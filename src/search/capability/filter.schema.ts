import { Range, validRange } from 'semver';
import { z } from 'zod';
import { STATUSES } from '../../domain/agents/agent.js';
import { PROTOCOL_FLAGS } from '../../domain/cards/card.js';
import { normaliseBinding, normaliseProtocolVersion } from '../../domain/cards/interfaces.js';
import { MAX_URL_LENGTH } from '../../domain/cards/limits.js';
import { toCapabilityKey } from '../../domain/cards/names.js';
import { normaliseMode } from '../../domain/cards/skills.js';
import type { Filter } from '../../registry/match.js';
import { TRUST_STATES } from '../../domain/signatures/trust.js';

const MAX_REPEATS = 32;
const MAX_RANGE_LENGTH = 256;

const FLAG_BY_SPELLING = new Map(PROTOCOL_FLAGS.map((flag) => [flag.toLowerCase(), flag]));

const textSchema = z
  .string()
  .min(1, 'must not be empty')
  .max(MAX_URL_LENGTH)
  .regex(/^\P{Cc}*$/u, 'must not contain control characters')
  // Otherwise `?capability=C++` would decode to "C  " and silently match the agents for C.
  .refine((value) => !value.endsWith(' '), 'ends in a space: in a URL, write + as %2B');

/** A query parameter that may be repeated, or contain values delimited by `separator`. */
function createRepeatedSchema<Item extends z.ZodType>(
  item: Item,
  description: string,
  separator?: string,
): z.ZodOptional<z.ZodType<z.output<Item>[]>> {
  const toValues = (input: unknown): unknown[] =>
    [input]
      .flat()
      .flatMap((value) =>
        separator && typeof value === 'string' ? value.split(separator) : value,
      );
  return z.preprocess(toValues, z.array(item).max(MAX_REPEATS)).optional().describe(description);
}

/** A string that `parse` converts. If it returns undefined, validation fails with `message`. */
function createParsedSchema<T>(
  parse: (value: string) => T | undefined,
  message: string,
): z.ZodType<T> {
  return textSchema.transform((value, context) => {
    const result = parse(value);
    if (result !== undefined) return result;
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  });
}

function parseFeature(name: string): string | undefined {
  return name.includes(':') ? name : FLAG_BY_SPELLING.get(name.toLowerCase().replace(/[-_]/g, ''));
}

function parseLabel(selector: string): { name: string; value?: string } | undefined {
  const [, name, value] = /^([^=:]+)(?:[=:](.*))?$/s.exec(selector) ?? [];
  return name === undefined ? undefined : { name, value };
}

function parseRange(range: string): Range | undefined {
  return range.length <= MAX_RANGE_LENGTH && validRange(range) ? new Range(range) : undefined;
}

const capabilityKeySchema = textSchema.transform(toCapabilityKey);
const modeSchema = textSchema.transform(normaliseMode);

/** The query parameters that select agents, on every route that does. */
export const filterSchema = z.strictObject({
  capability: createRepeatedSchema(
    capabilityKeySchema,
    "A skill's id, name or tag. Repeat it to require several.",
  ),
  skill: createRepeatedSchema(
    capabilityKeySchema,
    "A skill's id or name. Repeat it to require several.",
  ),
  tag: createRepeatedSchema(capabilityKeySchema, "A skill's tag. Repeat it to require several."),
  feature: createRepeatedSchema(
    createParsedSchema(
      parseFeature,
      `must be one of ${PROTOCOL_FLAGS.join(', ')}, or an extension's URI`,
    ),
    "A protocol flag or an extension's URI. Repeat it to require several.",
  ),
  inputMode: createRepeatedSchema(
    modeSchema,
    'A media type that the agent accepts. Repeat it to require several.',
  ),
  outputMode: createRepeatedSchema(
    modeSchema,
    'A media type that the agent produces. Repeat it to require several.',
  ),
  label: createRepeatedSchema(
    createParsedSchema(parseLabel, 'must be name=value, or a name'),
    '`name=value`, or a name with any value. Repeat it to require several.',
  ),
  status: createRepeatedSchema(
    z.enum(STATUSES),
    'Any of these. By default, all but `offline`.',
    ',',
  ),
  trust: createRepeatedSchema(z.enum(TRUST_STATES), 'Any of these.', ','),
  binding: createRepeatedSchema(
    textSchema.transform(normaliseBinding),
    'Any of these: JSONRPC, HTTP+JSON, GRPC or a custom one.',
  ),
  protocolVersion: createRepeatedSchema(
    createParsedSchema(normaliseProtocolVersion, 'must be a version such as 1.0'),
    'Any of these A2A versions.',
    ',',
  ),
  provider: createRepeatedSchema(
    textSchema.toLowerCase(),
    "Any of these organisations, as the card's provider names them.",
  ),
  owner: createRepeatedSchema(textSchema, 'Any of these owners.'),
  version: createParsedSchema(parseRange, 'must be a semver range such as ^1.2')
    .optional()
    .describe("A semver range for the card's version."),
});

export function toFilter(query: z.infer<typeof filterSchema>): Filter {
  return {
    capabilities: query.capability,
    skills: query.skill,
    tags: query.tag,
    features: query.feature,
    inputModes: query.inputMode,
    outputModes: query.outputMode,
    labels: query.label,
    statuses: query.status,
    trusts: query.trust,
    bindings: query.binding,
    protocolVersions: query.protocolVersion,
    providers: query.provider,
    owners: query.owner,
    version: query.version,
  };
}
