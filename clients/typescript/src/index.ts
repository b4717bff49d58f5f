import { Rollcall } from './rollcall.js';

export type { Announcement, AnnounceOptions, CardReader } from './announcement.js';
export type { Card } from './cards.js';
export { findByDns, type DnsAgent, type DnsInstance, type DnsOptions } from './dns.js';
export { RollcallError } from './errors.js';
export type { HealthCheck } from './health-monitor.js';
export { getAgentKey } from './namespace.js';
export { isHealthAssumed, pick, rank, type Candidate, type Target } from './pick.js';
export {
  Rollcall,
  type CardSource,
  type FindOptions,
  type GetAgentOptions,
  type RequestOptions,
} from './rollcall.js';
export type { ClientCredentials, ConnectionOptions } from './settings.js';
export type { TlsFiles } from './tls.js';
export type * from './types.js';
export type { View } from './view.js';
export { isLoggedWarning } from './warning-log.js';
export type { WatchEvent } from './watch.js';

let defaultClient: Rollcall | undefined;

/** Returns the shared client, which is configured by the ROLLCALL_ environment variables. */
function getDefaultClient(): Rollcall {
  return (defaultClient ??= new Rollcall());
}

export const announce: Rollcall['announce'] = (...args) => getDefaultClient().announce(...args);
export const find: Rollcall['find'] = (...args) => getDefaultClient().find(...args);
export const getAgent: Rollcall['getAgent'] = (...args) => getDefaultClient().getAgent(...args);
export const watch: Rollcall['watch'] = (...args) => getDefaultClient().watch(...args);
export const view: Rollcall['view'] = (...args) => getDefaultClient().view(...args);
