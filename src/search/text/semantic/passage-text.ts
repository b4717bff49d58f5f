import { deduplicate } from '../../../common/collections.js';
import { truncate } from '../../../common/text.js';
import { splitIdentifier } from '../../../domain/cards/words.js';
import type { Passage } from '../../../domain/cards/passages.js';

/** About the 256 tokens that small sentence models were trained on. */
const MAX_TEXT_LENGTH = 1000;

/** Returns the model input for a passage. */
export function getPassageText({ name, description, tags, examples }: Passage): string {
  const parts = deduplicate([description, tags.join(', '), ...examples]).filter(Boolean);
  return truncate(`${splitIdentifier(name)}: ${parts.join(' ')}`, MAX_TEXT_LENGTH);
}
