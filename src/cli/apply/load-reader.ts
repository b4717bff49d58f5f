import type { Document } from '../../domain/cards/document.js';
import type { ApplySettings, ItemReader, ItemResult } from './change.js';
import type { Kind } from './kinds.js';

/** Loading a kind's schemas takes longer than applying a card, so only those in use are loaded. */
export async function loadReader(
  kind: Kind,
  items: Document[],
  settings: ApplySettings,
  earlierResults: ItemResult[],
): Promise<ItemReader> {
  if (kind === 'agent')
    return (await import('./agents.js')).createAgentReader(items, settings, earlierResults);
  return (await import('./resources.js')).createResourceReader(kind, settings, earlierResults);
}
