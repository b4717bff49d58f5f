import { Injectable } from '@nestjs/common';
import type { Namespace } from '../../auth/namespaces/namespace.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { isInNetworks, parseNetwork, type Network } from '../../common/networks.js';
import { ANONYMOUS_VIEWER, type Viewer } from '../../domain/agents/access.js';
import type { DnsClientInfo } from './dns-clients.js';

/** Returns one viewer for each namespace. */
export type ViewerLister = (client: DnsClientInfo) => Viewer[];

interface NamespaceAccess {
  /** If undefined, ROLLCALL_DNS_INTERNAL applies. */
  networks: Network[] | undefined;
  internalViewer: Viewer;
  publicViewer: Viewer;
}

/**
 * Maps a DNS client to its viewer in each namespace. Nothing is cached by client, so a change of
 * `dnsNetworks` also applies to open TCP connections.
 */
@Injectable()
export class DnsViewers {
  private accessByNamespace: Map<string, NamespaceAccess>;

  constructor(namespaces: Namespaces) {
    const readAccess = (): Map<string, NamespaceAccess> =>
      new Map(namespaces.listAll().map((namespace) => [namespace.id, toAccess(namespace)]));
    this.accessByNamespace = readAccess();
    namespaces.store.on('change', () => (this.accessByNamespace = readAccess()));
  }

  /** Returns undefined if `namespace` does not exist. */
  findViewer(client: DnsClientInfo, namespace: string): Viewer | undefined {
    const access = this.accessByNamespace.get(namespace);
    return access && selectViewer(client, access);
  }

  /** One viewer for each namespace. */
  listViewers(client: DnsClientInfo): Viewer[] {
    return this.captureViewers()(client);
  }

  /** Like `listViewers`, but later changes to namespaces do not affect the returned function. */
  captureViewers(): ViewerLister {
    const { accessByNamespace } = this;
    return (client) =>
      Array.from(accessByNamespace.values(), (access) => selectViewer(client, access));
  }
}

function toAccess({ id, dnsNetworks }: Namespace): NamespaceAccess {
  const publicViewer = { ...ANONYMOUS_VIEWER, selectedNamespaces: [id] };
  return {
    networks: dnsNetworks?.map(parseNetwork).filter((network) => network !== undefined),
    internalViewer: { ...publicViewer, canReadInternal: true },
    publicViewer,
  };
}

function selectViewer({ address, isInternal }: DnsClientInfo, access: NamespaceAccess): Viewer {
  const { networks, internalViewer, publicViewer } = access;
  const canReadInternal = networks ? address && isInNetworks(address, networks) : isInternal;
  return canReadInternal ? internalViewer : publicViewer;
}
