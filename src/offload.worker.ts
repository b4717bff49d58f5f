import { parseStorable } from './domain/cards/document.js';
import { readCardFile, readStoredCard } from './domain/cards/read-card.js';
import type { TaskOutcome, Task } from './common/offload.js';
import { Problem } from './common/problem.js';
import { getRevisionDiff } from './search/detail/history.js';
import { collectFindings } from './domain/findings/findings.js';
import {
  parseAgentItem,
  parseRegistrationRequest,
} from './ingestion/registration/registration-request.js';
import { readPassages } from './domain/cards/passages.js';
import { addDeclaredTerms, tokeniseCardText } from './domain/cards/search-terms.js';
import { readKeyReferences } from './domain/signatures/signature-entries.js';
import { verifyCard } from './domain/signatures/verify-card.js';

const OFFLOADED_FUNCTIONS: ((...args: never[]) => unknown)[] = [
  addDeclaredTerms,
  collectFindings,
  readKeyReferences,
  parseAgentItem,
  parseRegistrationRequest,
  parseStorable,
  readCardFile,
  readPassages,
  readStoredCard,
  getRevisionDiff,
  tokeniseCardText,
  verifyCard,
];

export default async function runTask({ name, args }: Task): Promise<TaskOutcome> {
  const taskFunction = OFFLOADED_FUNCTIONS.find((candidate) => candidate.name === name);
  if (!taskFunction) throw new Error(`Cannot run task "${name}": it is not in OFFLOADED_FUNCTIONS`);
  try {
    return { result: await taskFunction(...(args as never[])) };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { code: error.code, message: error.message, field: error.field };
  }
}
