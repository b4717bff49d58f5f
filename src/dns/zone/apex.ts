import { Injectable } from '@nestjs/common';
import { DEFAULT_NAMESPACE } from '../../domain/agents/namespace.js';
import { getHostAndPort } from '../../domain/cards/urls.js';
import { deduplicate } from '../../common/collections.js';
import { OperatorError } from '../../common/operator-error.js';
import { Settings } from '../../platform/config/settings.js';
import { encodeName, encodeUint32, getRelativeLabels, type Bytes } from '../wire/bytes.js';
import { TYPE } from '../wire/codes.js';
import { encodeRecord, createUnrankedRecord, type DnsRecord } from '../wire/record.js';
import { toTarget, type HostAddress, type Target } from './hosts.js';
import { NAMESPACES_LABEL } from './subzone.js';
import { encodeServiceBinding } from './svcb.js';
import { ZoneSerial } from './zone-serial.js';

/** Short, because a secondary that missed a NOTIFY may be serving deregistered agents. */
const REFRESH_SECONDS = 10;
const RETRY_SECONDS = 5;
const EXPIRE_SECONDS = 86_400;
const NO_ADDRESSES = new Map<string, HostAddress>();

/** The records that describe the zone and the registry, rather than agents. */
@Injectable()
export class Apex {
  readonly zone: string;
  /** `zone` in wire format. */
  readonly name: Bytes;
  readonly nameServers: DnsRecord[];
  /** For `_index._agents`. */
  readonly index: DnsRecord;
  private readonly addresses: ReadonlyMap<string, HostAddress>;
  private readonly namespacesName: Bytes;
  private readonly ttl: number;
  private readonly soaNames: Bytes;
  private cachedSoa?: { serial: number; soa: Bytes };

  constructor(
    { dns, publicUrl }: Settings,
    private readonly zoneSerial: ZoneSerial,
  ) {
    const inZoneHost = dns.nameServers.find((host) => `.${host}`.endsWith(`.${dns.zone}`));
    if (inZoneHost) {
      throw new OperatorError(
        `ROLLCALL_DNS_NAMESERVERS has "${inZoneHost}", which would have no address inside the zone. Give its IP address, or a name outside ${dns.zone}.`,
      );
    }
    const registry = toTarget(getHostAndPort(new URL(publicUrl)), dns);
    const serverTargets = deduplicate(dns.nameServers).map((host) =>
      toTarget({ host, port: dns.port }, dns),
    );
    const [primary = registry, ...others] = serverTargets;
    const buildRecord = ({ glue }: Target, type: number, data: Bytes): DnsRecord =>
      createUnrankedRecord(encodeRecord(type, dns.ttl, data), glue);

    this.zone = dns.zone;
    this.name = encodeName(dns.zone);
    this.namespacesName = encodeName(`${NAMESPACES_LABEL}.${dns.zone}`);
    this.nameServers = [primary, ...others].map((host) => buildRecord(host, TYPE.NS, host.name));
    this.index = buildRecord(registry, TYPE.SVCB, encodeServiceBinding(1, registry));
    this.addresses = new Map(
      [registry, ...serverTargets].flatMap(({ address }) =>
        address ? [[address.label, address]] : [],
      ),
    );
    this.ttl = dns.ttl;
    this.soaNames = primary.name + encodeName(`hostmaster.${dns.zone}`);
  }

  /** The namespace that `name` belongs to. Every name outside `_ns` belongs to `default`. */
  getNamespace(name: Bytes): string {
    if (!name.endsWith(this.namespacesName)) return DEFAULT_NAMESPACE;
    const labels = getRelativeLabels(name, this.name);
    return (labels.at(-1) === NAMESPACES_LABEL && labels.at(-2)) || DEFAULT_NAMESPACE;
  }

  /** The addresses of the name servers and the registry, by label. Only `default` has them. */
  getAddresses(namespace: string): ReadonlyMap<string, HostAddress> {
    return namespace === DEFAULT_NAMESPACE ? this.addresses : NO_ADDRESSES;
  }

  /** False until the agents and the serial have both been loaded. */
  get isLoaded(): boolean {
    return this.zoneSerial.isLoaded;
  }

  get serial(): number {
    return this.zoneSerial.value;
  }

  get soa(): Bytes {
    const { serial } = this;
    if (this.cachedSoa?.serial !== serial) this.cachedSoa = { serial, soa: this.encodeSoa(serial) };
    return this.cachedSoa.soa;
  }

  /** Everything after the owner name. `serial` is reduced modulo 2^32. */
  encodeSoa(serial: number): Bytes {
    const numbers = [serial, REFRESH_SECONDS, RETRY_SECONDS, EXPIRE_SECONDS, this.ttl];
    return encodeRecord(TYPE.SOA, this.ttl, this.soaNames + numbers.map(encodeUint32).join(''));
  }
}
