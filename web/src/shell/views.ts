import type { ComponentType } from 'preact';
import type { Approvals, BuiltInScope } from '../api/types.js';
import type { Resource } from '../api/use-resource.js';
import { CapabilitiesPage } from '../capabilities/capabilities-page.js';
import { FleetPage } from '../fleet/fleet-page.js';
import { ApprovalsPage } from '../govern/approvals-page.js';
import { AuditPage } from '../govern/audit-page.js';
import { ConfigurationPage } from '../govern/configuration-page.js';
import { RefusalsPage } from '../govern/refusals-page.js';
import { RegisterPage } from '../register/register-page.js';
import type { IconName } from '../ui/icon.js';

interface View {
  path: string;
  label: string;
  icon: IconName;
  requiredScope?: BuiltInScope;
  Page: ComponentType<{ queue: Resource<Approvals> }>;
}

export const VIEWS: View[] = [
  { path: '', label: 'Fleet', icon: 'fleet', Page: FleetPage },
  { path: 'capabilities', label: 'Capabilities', icon: 'capabilities', Page: CapabilitiesPage },
  {
    path: 'register',
    label: 'Register',
    icon: 'add',
    requiredScope: 'agents:write',
    Page: RegisterPage,
  },
  {
    path: 'refusals',
    label: 'Refusals',
    icon: 'unhealthy',
    requiredScope: 'agents:write',
    Page: RefusalsPage,
  },
  {
    path: 'approvals',
    label: 'Approvals',
    icon: 'inbox',
    requiredScope: 'admin',
    Page: ApprovalsPage,
  },
  { path: 'audit', label: 'Audit trail', icon: 'history', requiredScope: 'admin', Page: AuditPage },
  {
    path: 'configuration',
    label: 'Configuration',
    icon: 'sliders',
    requiredScope: 'admin',
    Page: ConfigurationPage,
  },
];
