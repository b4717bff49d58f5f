import { agentItemSchema } from '../../ingestion/apply/apply.schemas.js';
import { labelSchema } from '../../platform/http/schemas.js';

export const envelopeSchema = agentItemSchema.extend({ namespace: labelSchema.optional() });
