import { pino } from 'pino';
import { Settings } from '../../src/platform/config/settings.js';
import { CredentialStore } from '../../src/platform/outbound/credential-store.js';
import { EgressGuard } from '../../src/platform/outbound/egress-guard.js';
import type { HostResolver } from '../../src/platform/outbound/host-resolver.js';
import { OutboundClient } from '../../src/platform/outbound/outbound-client.js';
import { WorkerTransport } from '../../src/platform/outbound/worker-transport.js';

interface ClientOptions {
  env?: Record<string, string>;
  /** The probe thread does not use it. */
  resolver?: HostResolver;
}

/** Returns a function that creates outbound clients, which close after each test. */
export function useOutbound() {
  const services: (OutboundClient | WorkerTransport)[] = [];
  afterEach(() =>
    Promise.all(services.splice(0).map((service) => service.onApplicationShutdown())),
  );

  return (
    allow = '127.0.0.1',
    credentials = new CredentialStore(),
    { env, resolver }: ClientOptions = {},
  ) => {
    const settings = new Settings({ ROLLCALL_EGRESS_ALLOW: allow, ...env });
    const worker = new WorkerTransport(settings, pino({ level: 'silent' }));
    const client = new OutboundClient(
      new EgressGuard(settings, resolver),
      credentials,
      settings,
      worker,
    );
    services.push(client, worker);
    return client;
  };
}

/** Builds a request whose default `timeoutMs` and `maxBytes` suffice for the mocks. */
export function buildOutboundRequest(url: string, overrides: object = {}) {
  return {
    url: new URL(url),
    timeoutMs: 20_000,
    maxBytes: 1000,
    followRedirects: true,
    ...overrides,
  };
}
