import assert from 'node:assert/strict';
import { TYPES, type DnsResponse } from './dns-client.js';

type Answers = DnsResponse['answers'];
export type TransferKind = 'none' | 'incremental' | 'full';

/** The records of a full transfer, without its SOA records, as sorted JSON. */
export function toZoneContent(answers: Answers): string[] {
  return answers
    .slice(1, -1)
    .map((record) => JSON.stringify(record))
    .sort();
}

/** A secondary's copy of the zone. It throws on any difference that does not apply exactly. */
export class SecondaryZone {
  serial = 0;
  private records = new Set<string>();

  get content(): string[] {
    return [...this.records].sort();
  }

  /** Applies all the answers to an AXFR or IXFR query. */
  applyTransfer(answers: Answers): TransferKind {
    const [first, second] = answers;
    assert.equal(first?.type, TYPES.SOA);
    if (!second) return 'none';
    assert.deepEqual(answers.at(-1), first);
    const isIncremental = second.type === TYPES.SOA;
    if (isIncremental) assert.equal(second.serial, this.serial);
    else this.records = new Set();

    let isDeletion = false;
    for (const record of answers.slice(1, -1)) {
      const key = JSON.stringify(record);
      if (record.type === TYPES.SOA) isDeletion = !isDeletion;
      else if (isDeletion) assert(this.records.delete(key), `Deleted a missing record: ${key}`);
      else {
        assert(!this.records.has(key), `Added an existing record: ${key}`);
        this.records.add(key);
      }
    }
    this.serial = first.serial;
    return isIncremental ? 'incremental' : 'full';
  }
}
