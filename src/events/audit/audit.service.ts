import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { Caller } from '../../auth/caller.js';
import { Namespaces } from '../../auth/namespaces/namespaces.js';
import { READ, WRITE } from '../../auth/scopes.js';
import { SharedQuota } from '../../auth/shared-quota.js';
import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { ALL_NAMESPACES, toAgentKey } from '../../domain/agents/namespace.js';
import { decodeCursor, encodeCursor } from '../../platform/http/cursor.js';
import { toAuditEvent } from './audit-event.js';
import { AuditRepository, type ChangeFilter, type ChangePage } from './audit.repository.js';
import type { AuditPage, AuditQuery } from './audit.schemas.js';
import { redactForOwner } from './ownership.js';

const MAX_OWNER_READS = 40;

@Injectable()
export class AuditService {
  private readonly ownerReads = new SharedQuota({
    resource: 'audit reads in progress',
    maxCount: MAX_OWNER_READS,
  });
  /** An owner's page is a long scan, so these must not occupy the connection pool. */
  private readonly runExclusively = pLimit(1);

  constructor(
    private readonly repository: AuditRepository,
    private readonly namespaces: Namespaces,
  ) {}

  async listEvents(caller: Caller, query: AuditQuery): Promise<AuditPage> {
    assertActsAsOwner(caller);
    const { subject, cursor, since, until, namespace: requested, ...filters } = query;
    const selected = requested === ALL_NAMESPACES ? undefined : requested;
    // An admin may also name a deleted namespace, whose changes remain.
    const namespace = caller.isAdmin ? selected : caller.namespace;
    if (selected !== undefined && selected !== namespace) {
      const detail = `Cannot read the audit trail of namespace "${selected}": the credential's namespace is "${caller.namespace}".`;
      throw new Problem('namespace_forbidden', detail, { field: 'namespace' });
    }
    const filter: ChangeFilter = {
      ...filters,
      subjects: subject === undefined ? undefined : this.listStoredSubjects(subject, namespace),
      beforeSeq: decodeCursor(z.int(), cursor),
      since: since === undefined ? undefined : new Date(since),
      until: until === undefined ? undefined : new Date(until),
      namespace,
    };
    const { changes, nextSeq } = await (caller.isAdmin
      ? this.repository.listChanges(filter)
      : this.ownerReads.runTask(caller, () =>
          this.runExclusively(() => this.listOwnedChanges(caller.owner, filter)),
        ));
    return { events: changes.map(toAuditEvent), next: nextSeq ? encodeCursor(nextSeq) : null };
  }

  /**
   * With `subjects`, a cursor at the scan bound would disclose that another owner has changes with
   * that id. So the scan continues, and the cursor is always one of the owner's own changes.
   */
  private async listOwnedChanges(owner: string, filter: ChangeFilter): Promise<ChangePage> {
    const { changes, nextSeq } = await this.repository.listChanges({ ...filter, owner });
    const isTruncated = filter.subjects !== undefined && nextSeq !== undefined;
    if (isTruncated && changes.length === 0)
      return this.listOwnedChanges(owner, { ...filter, beforeSeq: nextSeq });
    return {
      changes: changes.map((change) => redactForOwner(owner, change)),
      nextSeq: isTruncated ? changes.at(-1)?.seq : nextSeq,
    };
  }

  /** `subject` is a resource's id, or an agent's id in `namespace`, by default in any. */
  private listStoredSubjects(subject: string, namespace: string | undefined): string[] {
    const names = namespace ? [namespace] : this.namespaces.listAll().map(({ id }) => id);
    return deduplicate([subject, ...names.map((name) => toAgentKey(name, subject))]);
  }
}

function assertActsAsOwner({ isAdmin, scopes, impliedReader }: Caller): void {
  if (isAdmin || scopes.includes(WRITE) || (scopes.includes(READ) && !impliedReader)) return;
  throw new Problem(
    'insufficient_scope',
    `This route requires the scope "${WRITE}", or a token that was requested with "${READ}".`,
  );
}
