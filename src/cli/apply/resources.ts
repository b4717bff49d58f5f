import { isDeepStrictEqual } from 'node:util';
import { Problem } from '../../common/problem.js';
import { isObject } from '../../domain/cards/document.js';
import type { RuleReport } from '../../ingestion/admission/rules.schemas.js';
import { callApi, route } from '../registry.js';
import {
  listCreatedIds,
  type ApplySettings,
  type ChangeResult,
  type ItemReader,
  type ItemResult,
} from './change.js';
import { getIdMember, getSectionName, type ResourceKind } from './kinds.js';
import { parseWithSchema } from './parse-with-schema.js';
import { fetchResources } from './resource-api.js';
import { RESOURCE_DEFINITIONS, type Members } from './resource-definitions.js';

type WriteResponse = Partial<RuleReport> & { secret?: string };

interface Plan {
  outcome: 'created' | 'updated' | 'unchanged' | 'applied';
  changes?: string[];
  request?: [method: string, path: `/${string}`, body: Members];
}

export function createResourceReader(
  kind: ResourceKind,
  { dryRun, namespace }: ApplySettings,
  earlierResults: ItemResult[],
): ItemReader {
  let resources: ReturnType<typeof fetchResources> | undefined;
  return ({ value }) => {
    const inheritsNamespace =
      namespace !== undefined && kind !== 'namespace' && isObject(value) && !('namespace' in value);
    const item = parseWithSchema(
      RESOURCE_DEFINITIONS[kind].schema,
      inheritsNamespace ? { ...value, namespace } : value,
    );
    const id = String(item[getIdMember(kind)]);
    const run = async (): Promise<ChangeResult> => {
      const stored = (await (resources ??= fetchResources(kind))).get(id);
      const { outcome, changes, request } = await planResource(kind, item, stored);
      // Names are global, so applying the same file to a second namespace would move the resource.
      if (inheritsNamespace && changes?.includes('namespace')) {
        const detail = `The ${kind} "${id}" exists, but not in namespace "${namespace}". Use another name, or set "namespace" on the item to move it.`;
        throw new Problem('invalid_request', detail);
      }
      if (dryRun && request && kind === 'rule') await assertSignersEnrolled(item, earlierResults);
      const response = request && !dryRun ? await callApi<WriteResponse>(...request) : {};
      const warnings = (response.violations ?? []).map(({ agent, detail }) => ({
        code: 'violation',
        path: agent,
        message: detail,
      }));
      const secret = 'secret' in item ? undefined : response.secret;
      const applied = { ...RESOURCE_DEFINITIONS[kind].getDefaults?.(item), ...item };
      const member = { kind, namespace: applied.namespace as string | undefined, id };
      return { outcome, changes, warnings, secret, member };
    };
    return { id, subject: id, run };
  };
}

async function planResource(kind: ResourceKind, item: Members, stored?: Members): Promise<Plan> {
  const definition = RESOURCE_DEFINITIONS[kind];
  const { patchSchema, statusMembers = [] } = definition;
  const [section, id] = [getSectionName(kind), String(item[getIdMember(kind)])];
  const complete = { ...definition.getDefaults?.(item), ...item };
  const desired = (await definition.toListEntry?.(complete)) ?? complete;
  if (!stored) return { outcome: 'created', request: ['POST', `/${section}`, item] };

  const writeOnly = definition.getWriteOnlyMembers?.(item) ?? {};
  const changes = Object.keys({ ...stored, ...desired }).filter(
    (member) =>
      (member in desired || !statusMembers.includes(member)) &&
      !(member in writeOnly) &&
      !isDeepStrictEqual(desired[member], stored[member]),
  );
  const outcome = changes.length > 0 ? 'updated' : 'applied';
  if (changes.length === 0 && Object.keys(writeOnly).length === 0) return { outcome: 'unchanged' };
  const path = route`/${section}/${id}`;
  if (!patchSchema) return { outcome, changes, request: ['PUT', path, item] };

  const patch = { ...writeOnly };
  for (const member of changes) {
    // Setting `jwks` replaces `keys` and clears `jwksUrl`.
    const name = item.jwks && ['keys', 'jwksUrl'].includes(member) ? 'jwks' : member;
    patch[name] = complete[name] ?? null;
    if (patchSchema.safeParse({ [name]: patch[name] }).success) continue;
    const detail = `Cannot update ${kind} "${id}": "${name}" is ${JSON.stringify(stored[name] ?? null)}, and is immutable. Restore it in the file, or delete the ${kind} first.`;
    throw new Problem('invalid_request', detail);
  }
  return { outcome, changes, request: ['PATCH', path, patch] };
}

/** Repeats the registry's check, so that a dry run fails with the same error. */
async function assertSignersEnrolled(
  { signers }: Members,
  earlierResults: ItemResult[],
): Promise<void> {
  if (!Array.isArray(signers)) return;
  const enrolled = await fetchResources('signer');
  const planned = listCreatedIds(earlierResults, 'signer');
  const missing = signers
    .map(String)
    .find((name) => !enrolled.has(name) && !planned.includes(name));
  if (missing) throw new Problem('invalid_request', `The signer "${missing}" is not enrolled.`);
}
