import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { TlsMaterial } from '../../common/tls-material.js';
import { ResourceCollection } from '../change-log/resource-collection.js';
import {
  OPERATOR,
  type Credential,
  type OAuthClient,
  type Principal,
  type StoredCredential,
} from './credential.js';
import { toOriginPattern } from './origin-pattern.js';

/** Its `origin` may be a pattern. */
export interface IndexedCredential extends Credential, Pick<StoredCredential, 'id' | 'namespace'> {
  oauth?: OAuthClient;
}

type CredentialIndex = Map<Principal, Map<string, IndexedCredential[]>>;

interface CredentialEvents {
  /** The token requests of a credential fail with a new `failure`, or have recovered. */
  tokenStatus: [credentialId: string, failure: string | undefined];
}

/** The stored credentials, indexed by principal and origin. */
@Injectable()
export class CredentialStore extends EventEmitter<CredentialEvents> {
  readonly collection = new ResourceCollection<StoredCredential>(
    'credential',
    ({ owner, origin, namespace }) => JSON.stringify([owner, origin, namespace]),
  );
  private index?: CredentialIndex;
  /** Keeps the identity of each unchanged entry, and so its cached token, when `index` is rebuilt. */
  private readonly entries = new WeakMap<StoredCredential, IndexedCredential>();

  constructor() {
    super();
    this.collection.on('change', () => (this.index = undefined));
  }

  /**
   * An exact origin takes precedence over a pattern. Among either, the credential of `namespace`
   * takes precedence over one without a namespace.
   */
  find(principal: Principal, origin: string, namespace?: string): IndexedCredential | undefined {
    this.index ??= this.buildIndex();
    const byOrigin = this.index.get(principal);
    if (!byOrigin) return undefined;
    return (
      selectForNamespace(byOrigin.get(origin), namespace) ??
      selectForNamespace(byOrigin.get(toOriginPattern(origin)), namespace)
    );
  }

  /** An admin sets `tokenUrl`, so the operator's credential for its origin supplies the TLS material. */
  getTokenEndpointTls({ tokenUrl }: OAuthClient, namespace?: string): TlsMaterial {
    const { ca, cert, key } = this.find(OPERATOR, new URL(tokenUrl).origin, namespace) ?? {};
    return { ca, cert, key };
  }

  private buildIndex(): CredentialIndex {
    const index: CredentialIndex = new Map();
    for (const stored of this.collection.listAll())
      index
        .getOrInsertComputed(stored.owner ?? OPERATOR, () => new Map())
        .getOrInsert(stored.origin, [])
        .push(this.entries.getOrInsertComputed(stored, toIndexedCredential));
    return index;
  }
}

function selectForNamespace(
  candidates: IndexedCredential[] | undefined,
  namespace: string | undefined,
): IndexedCredential | undefined {
  return (
    candidates?.find((credential) => credential.namespace === namespace) ??
    candidates?.find((credential) => credential.namespace === undefined)
  );
}

function toIndexedCredential(stored: StoredCredential): IndexedCredential {
  const { id, namespace, origin, ca, cert, oauth } = stored;
  const { headers, key, clientSecret = '' } = stored.secrets;
  const client = oauth && { ...oauth, clientSecret };
  return { id, namespace, origin, headers, ca, cert, key, oauth: client };
}
