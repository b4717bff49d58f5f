import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import {
  assertStorable,
  parseDocument,
  parseStorableOffloaded,
  type Json,
} from '../../domain/cards/document.js';
import { Problem } from '../../common/problem.js';
import { joinPath, quote } from '../../common/text.js';

/** The maximum size of a body other than a card. It fits a full set of the largest keys. */
const MAX_OPTIONS_BYTES = 256 * 1024;

/**
 * Parses `value` with `schema`. Throws a `Problem` for the first issue, with the path of its field.
 */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;

  const issue = result.error.issues[0] as z.core.$ZodIssue;
  // A single query parameter is parsed as an array, but its error path must not contain an index.
  const [name = '', index] = issue.path;
  const isSingleValue =
    typeof index === 'number' && typeof (value as Record<PropertyKey, unknown>)[name] === 'string';
  const path = (isSingleValue ? [name] : issue.path).reduce<string>(joinPath, '');
  if (issue.code === 'unrecognized_keys') {
    const field = joinPath(path, issue.keys[0] ?? '');
    const knownFields = !path && schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
    const hint = knownFields.length > 0 ? ` The known names are: ${knownFields.join(', ')}.` : '';
    throw new Problem('unknown_field', `${quote(field)} is not a known name here.${hint}`, {
      field,
    });
  }
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
  throw new Problem('invalid_request', `${path || 'The request'}: ${message}`, {
    field: path || undefined,
  });
}

/** `body` is undefined for a request without content. */
export function getBodyBytes(body: unknown): Buffer {
  return Buffer.isBuffer(body) ? body : Buffer.alloc(0);
}

export function parseRpcBody(bytes: Buffer, protocol: string, maxBytes: number): Json {
  if (bytes.length > maxBytes) {
    const detail = `The ${protocol} request has ${bytes.length} bytes; the maximum is ${maxBytes}.`;
    throw new Problem('too_large', detail);
  }
  const { value } = parseDocument(bytes, 'json');
  assertStorable(value);
  return value;
}

/** Applies the schema of a `@Body`, `@Query` or `@Param`. Bodies arrive as bytes. */
export class ValidationPipe implements PipeTransform {
  transform(value: unknown, { type, schema }: ArgumentMetadata): unknown {
    if (!schema) return value;
    if (type === 'body')
      return readBody(getBodyBytes(value)).then((body) => validate(schema as z.ZodType, body));
    return validate(schema as z.ZodType, value);
  }
}

/** An empty body is parsed as `{}`, for the routes whose options are all optional. */
async function readBody(bytes: Buffer): Promise<Json> {
  if (bytes.length > MAX_OPTIONS_BYTES)
    throw new Problem(
      'too_large',
      `The request body exceeds the maximum size of ${MAX_OPTIONS_BYTES} bytes.`,
    );
  return bytes.length === 0 ? {} : parseStorableOffloaded(bytes);
}
