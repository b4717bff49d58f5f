import type { ApplySettings, ChangeResult, ItemResult } from './change.js';

/**
 * Reports the permanent instances that an agent has in addition to its items. Without a set, such
 * an instance may be one whose URL changed in the file, so the item fails.
 */
export function reportUnlistedInstances(
  result: ItemResult,
  { permanentInstances = [] }: ChangeResult,
  listedIds: ReadonlySet<string | undefined>,
  { set, registration }: ApplySettings,
): ItemResult {
  // With --endpoint, a run describes one instance, and not the whole agent.
  if (registration.endpoint) return result;
  const urls = permanentInstances
    .filter(({ id, isInSet }) => !listedIds.has(id) && !(set && isInSet))
    .map(({ url }) => url);
  if (urls.length === 0) return result;
  const message = `The agent has ${urls.length} permanent instance(s) that the files do not list, such as ${urls[0]}. Add each to the files, or remove it with \`rollcall remove ${result.id} <url>\`.`;
  if (!set) {
    const error = `${message} With --set and --prune, an instance is removed when its URL changes.`;
    return { ...result, outcome: 'failed', error };
  }
  return {
    ...result,
    outcome: result.outcome === 'unchanged' ? 'overridden' : result.outcome,
    warnings: [...result.warnings, { code: 'unlisted_instance', path: 'endpoint', message }],
  };
}
