// The optional `namespace` of a rule, signer, webhook, credential or source.

import { labelSchema } from '../../platform/http/schemas.js';

export const resourceNamespaceSchema = labelSchema
  .optional()
  .describe('The only namespace that it applies to. By default, it applies to all.');

export const namespaceChangeSchema = labelSchema.nullable().optional().describe('Null clears it.');

/** Sets the optional member `name`. Null deletes it, and undefined leaves it unchanged. */
export function patchMember<Resource extends object, Name extends keyof Resource>(
  resource: Resource,
  name: Name,
  value: Resource[Name] | null | undefined,
): Resource {
  if (value === undefined) return resource;
  const patched = { ...resource };
  if (value === null) delete patched[name];
  else patched[name] = value;
  return patched;
}
