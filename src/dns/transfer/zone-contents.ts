import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { MIB } from '../../common/units.js';
import { getSelectedNamespace } from '../../domain/agents/access.js';
import { DEFAULT_NAMESPACE, getNamespace } from '../../domain/agents/namespace.js';
import type { DnsClientInfo } from '../server/dns-clients.js';
import type { Bytes } from '../wire/bytes.js';
import { QUESTION_NAME } from '../wire/record.js';
import { AgentRecords } from '../zone/agent-records.js';
import { Apex } from '../zone/apex.js';
import { createNamespaceSubzone, createRootSubzone, type Subzone } from '../zone/subzone.js';
import { subtractRecords } from './subzone-diff.js';
import { SubzoneRecords, withOwnerName } from './subzone-records.js';
import type { ZoneVersion } from './zone-history.js';

const SERVICE_CACHE_BYTES = 4 * MIB;
const RECORD_OVERHEAD_BYTES = 48;

/**
 * The records of a transfer as visible to one client, in small batches, for messages whose question
 * is the zone's name. Versions are immutable, so later changes do not affect a transfer.
 */
@Injectable()
export class ZoneContents {
  /** Both passes of a difference read a large set, as do the next difference and other clients. */
  private readonly serviceRecords = new LRUCache<string, Bytes[]>({
    maxSize: SERVICE_CACHE_BYTES,
    sizeCalculation: (records) =>
      records.reduce((total, { length }) => total + length + RECORD_OVERHEAD_BYTES, 1),
  });

  constructor(
    private readonly records: AgentRecords,
    private readonly apex: Apex,
  ) {}

  /** The complete zone between two copies of its SOA (RFC 5936, 2.2). */
  *generateFullZone(version: ZoneVersion, client: DnsClientInfo): Generator<Bytes[]> {
    yield [this.encodeSoa(version), ...withOwnerName(QUESTION_NAME, this.apex.nameServers)];
    for (const subzone of this.listSubzones(version, client))
      yield* this.createRecords(subzone, version).generateBatches();
    yield [this.encodeSoa(version)];
  }

  /**
   * One difference sequence from the first of `versions` to the last (RFC 1995, 4 and 6). Returns
   * undefined if `versions` is empty, or if the client's subzones or access differ between the two.
   */
  createDifference(
    versions: readonly ZoneVersion[],
    client: DnsClientInfo,
  ): Iterable<Bytes[]> | undefined {
    const [oldVersion, newVersion] = [versions[0], versions.at(-1)];
    if (!oldVersion || !newVersion) return undefined;
    const subzones = this.listSubzones(newVersion, client);
    if (!isDeepStrictEqual(this.listSubzones(oldVersion, client), subzones)) return undefined;
    const agentKeys = new Set(versions.slice(1).flatMap((version) => version.changedAgentKeys));
    const keysByNamespace = Map.groupBy(agentKeys, getNamespace);
    return this.generateDifference(oldVersion, newVersion, subzones, keysByNamespace);
  }

  /** Deletions and additions take a pass each, so that neither is buffered. */
  private *generateDifference(
    oldVersion: ZoneVersion,
    newVersion: ZoneVersion,
    subzones: readonly Subzone[],
    keysByNamespace: ReadonlyMap<string, string[]>,
  ): Generator<Bytes[]> {
    yield [this.encodeSoa(newVersion)];
    for (const [source, other] of [
      [oldVersion, newVersion],
      [newVersion, oldVersion],
    ] as const) {
      yield [this.encodeSoa(source)];
      for (const subzone of subzones) {
        yield* subtractRecords(
          this.createRecords(subzone, source),
          this.createRecords(subzone, other),
          keysByNamespace.get(subzone.namespace) ?? [],
        );
      }
    }
    yield [this.encodeSoa(newVersion)];
  }

  /** `default._ns` doubles the size of a transfer, so it is omitted until namespaces are in use. */
  private listSubzones(version: ZoneVersion, client: DnsClientInfo): Subzone[] {
    const { zone } = this.apex;
    const viewers = version.listViewers(client);
    return viewers.flatMap((viewer) => [
      ...(getSelectedNamespace(viewer) === DEFAULT_NAMESPACE
        ? [createRootSubzone(viewer, zone)]
        : []),
      ...(viewers.length > 1 ? [createNamespaceSubzone(viewer, zone)] : []),
    ]);
  }

  private createRecords(subzone: Subzone, { index, serial }: ZoneVersion): SubzoneRecords {
    return new SubzoneRecords(subzone, index, this.records, this.apex, (term, buildRecords) => {
      const key = `${serial} ${subzone.origin} ${subzone.viewer.canReadInternal} ${term}`;
      let records = this.serviceRecords.get(key);
      if (!records) this.serviceRecords.set(key, (records = buildRecords()));
      return records;
    });
  }

  private encodeSoa({ serial }: ZoneVersion): Bytes {
    return QUESTION_NAME + this.apex.encodeSoa(serial);
  }
}
