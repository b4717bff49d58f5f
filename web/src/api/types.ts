// The server's own types, so that the two cannot drift. No server code reaches the bundle.
export type { Approvals, Rule } from '../../../src/ingestion/admission/rules.schemas.js';
export type { Status } from '../../../src/domain/agents/agent.js';
export type { AuditEvent } from '../../../src/events/audit/audit-event.js';
export type { AuditPage } from '../../../src/events/audit/audit.schemas.js';
export type { TokenResponse } from '../../../src/auth/login.service.js';
export type { BuiltInScope } from '../../../src/auth/scopes.js';
export type { IdentityView, SignIn, SignInIssuer } from '../../../src/auth/session.schemas.js';
export type { About } from '../../../src/operations/dashboard/about.controller.js';
export type {
  Detail,
  InstanceDetail,
  Revisions,
} from '../../../src/search/detail/detail.schemas.js';
export type { Entry } from '../../../src/registry/entry.js';
export type { SourceView } from '../../../src/ingestion/sources/sources.schemas.js';
export type { Finding } from '../../../src/domain/findings/finding.js';
export type {
  AgentHealth,
  InstanceHealth,
  RecentHealth,
} from '../../../src/health/health.schemas.js';
export type { Preview } from '../../../src/ingestion/registration/preview.schemas.js';
export type {
  Refreshed,
  Refusal,
  Registered,
} from '../../../src/ingestion/registration/registration.schemas.js';
export type { TrustState } from '../../../src/domain/signatures/trust.js';
export type { SignerView } from '../../../src/verification/signers.schemas.js';
export type { WebhookView } from '../../../src/events/webhooks/webhooks.schemas.js';
