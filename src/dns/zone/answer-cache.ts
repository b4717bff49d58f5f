import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Viewer } from '../../domain/agents/access.js';
import { Settings } from '../../platform/config/settings.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import { prefixLength8, getRelativeLabels } from '../wire/bytes.js';
import { TYPE } from '../wire/codes.js';
import type { Question } from '../wire/query.js';
import { RecordSet } from '../wire/record-set.js';
import { encodeRecord, createUnrankedRecord, type DnsRecord } from '../wire/record.js';
import { Apex } from './apex.js';
import { TOP_K_SIZE, TOP_K_TTL_MS } from './instance-top-k.js';
import { Zone, type ZoneNode } from './zone.js';

/** The size of an entry is the wire size of its records plus this constant. */
const ENTRY_OVERHEAD_BYTES = 1024;

const { A, AAAA, ANY, HINFO, NS, PTR, SOA, SRV, SVCB, TXT } = TYPE;
const TYPES_WITH_RECORDS = new Set<number>([A, AAAA, ANY, NS, PTR, SOA, SRV, SVCB, TXT]);

interface CacheEntry {
  records: RecordSet | undefined;
  isCurrent: () => boolean;
}

/**
 * Caches encoded records until one of their agents changes. Unknown names are not cached and
 * unknown types share one entry, so random queries evict nothing.
 */
@Injectable()
export class AnswerCache {
  private readonly entries: LRUCache<string, CacheEntry>;
  /** The minimal answer to ANY (RFC 8482, 4.2). */
  private readonly hinfo: DnsRecord;

  constructor(
    private readonly zone: Zone,
    private readonly apex: Apex,
    registry: AgentRegistry,
    { dns, memory }: Settings,
  ) {
    this.entries = new LRUCache({
      maxSize: memory.dnsCacheBytes,
      sizeCalculation: ({ records }) => ENTRY_OVERHEAD_BYTES + (records?.byteLength ?? 0),
    });
    registry.on('load', () => this.entries.clear());
    this.hinfo = createUnrankedRecord(
      encodeRecord(HINFO, dns.ttl, prefixLength8('RFC8482') + prefixLength8('')),
    );
  }

  /**
   * `name` must be in the zone. Returns undefined if it does not exist. `viewer` must select the
   * namespace of `name`, so only its `canReadInternal` is part of the cache key.
   */
  get({ name, type }: Question, viewer: Viewer): RecordSet | undefined {
    const keyType = TYPES_WITH_RECORDS.has(type) ? type : 0;
    const key = String.fromCharCode(keyType, viewer.canReadInternal ? 1 : 0) + name;
    const entry = this.entries.get(key);
    if (entry?.isCurrent()) return entry.records;

    const labels = getRelativeLabels(name, this.apex.name);
    const { node, isCurrent } = this.zone.lookUpName(labels, viewer);
    const records = node && new RecordSet(this.getNodeRecords(node, type));
    const ttl = records && records.count >= TOP_K_SIZE ? TOP_K_TTL_MS : 0;
    if (isCurrent) this.entries.set(key, { records, isCurrent }, { ttl });
    else if (entry) this.entries.delete(key);
    return records;
  }

  private getNodeRecords(node: ZoneNode, type: number): DnsRecord[] {
    if (type === ANY) return Object.keys(node).length > 0 ? [this.hinfo] : [];
    return node[type]?.() ?? [];
  }
}
