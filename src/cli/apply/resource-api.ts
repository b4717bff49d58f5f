import { callApi } from '../registry.js';
import { getIdMember, getSectionName, type ResourceKind } from './kinds.js';

/** Returns the stored resources of `kind`, by id. */
export async function fetchResources(
  kind: ResourceKind,
): Promise<Map<string, Record<string, unknown>>> {
  const section = getSectionName(kind);
  const response = await callApi<Record<string, Record<string, unknown>[]>>('GET', `/${section}`);
  return new Map(response[section]?.map((entry) => [String(entry[getIdMember(kind)]), entry]));
}
