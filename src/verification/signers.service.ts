import { Injectable } from '@nestjs/common';
import type { Caller } from '../auth/caller.js';
import { getErrorMessage, Problem } from '../common/problem.js';
import { compareText } from '../common/text.js';
import { ResourceStores, type ResourceStore } from '../platform/change-log/resource-store.js';
import { OPERATOR } from '../platform/outbound/credential.js';
import { DestinationCheck } from '../platform/outbound/destination-check.js';
import { OutboundClient } from '../platform/outbound/outbound-client.js';
import { fetchKeySet } from '../platform/outbound/fetch-json.js';
import { readJwks, type PublicKey } from '../domain/signatures/keys.js';
import type { Signer } from './signer.js';
import { toKeyView, type NewSigner, type SignerPatch, type SignerView } from './signers.schemas.js';
import { Namespaces } from '../auth/namespaces/namespaces.js';
import { patchMember } from '../auth/namespaces/resource-namespace.js';

export const MAX_SIGNERS = 1000;
const DEFAULT_REFRESH_SECONDS = 5;

type KeySource = Pick<Signer, 'keys' | 'jwksUrl' | 'fetchError'>;

@Injectable()
export class SignersService {
  readonly store: ResourceStore<Signer>;

  constructor(
    private readonly outbound: OutboundClient,
    private readonly destinations: DestinationCheck,
    private readonly namespaces: Namespaces,
    stores: ResourceStores,
  ) {
    this.store = stores.create('signer', MAX_SIGNERS);
  }

  list(): SignerView[] {
    return this.store.listAll().map(toView);
  }

  async create(
    caller: Caller,
    {
      name: id,
      namespace,
      domains,
      owners,
      refreshInterval = DEFAULT_REFRESH_SECONDS,
      ...keySettings
    }: NewSigner,
  ): Promise<SignerView> {
    await this.namespaces.assertExists(namespace);
    return toView(
      await this.store.create(caller.id, {
        id,
        ...(namespace && { namespace }),
        domains,
        ...(owners && { owners }),
        refreshInterval,
        ...(await this.resolveKeySource(keySettings, namespace)),
      }),
    );
  }

  async update(
    caller: Caller,
    id: string,
    { jwks, jwksUrl, namespace, ...changes }: SignerPatch,
  ): Promise<SignerView> {
    await this.namespaces.assertExists(namespace);
    const nextNamespace = namespace === undefined ? this.store.getState(id)?.namespace : namespace;
    const source =
      (jwks ?? jwksUrl)
        ? await this.resolveKeySource({ jwks, jwksUrl }, nextNamespace ?? undefined)
        : {};
    return toView(
      await this.store.update(caller.id, id, (signer) =>
        patchMember({ ...signer, ...changes, ...source }, 'namespace', namespace),
      ),
    );
  }

  remove(caller: Caller, id: string): Promise<void> {
    return this.store.remove(caller.id, id);
  }

  /** Sorts the keys, so that a reordered JWKS is not stored as a change. */
  async fetchKeys(jwksUrl: string, namespace?: string): Promise<PublicKey[]> {
    const keys = await readJwks(
      await fetchKeySet(this.outbound, new URL(jwksUrl), { onBehalfOf: OPERATOR, namespace }),
      { skipUnusable: true },
    );
    return keys.sort((a, b) => compareText(a.jwk.kid + a.thumbprint, b.jwk.kid + b.thumbprint));
  }

  private async resolveKeySource(
    { jwks, jwksUrl }: SignerPatch,
    namespace?: string,
  ): Promise<KeySource> {
    if (jwks && !jwksUrl) return { keys: await readJwks(jwks), jwksUrl: null, fetchError: null };
    if (jwks || !jwksUrl)
      throw new Problem('invalid_request', 'Specify exactly one of "jwks" and "jwksUrl".', {
        field: 'jwks',
      });

    await this.destinations.check(new URL(jwksUrl), 'jwksUrl');
    const keys = await this.fetchKeys(jwksUrl, namespace).catch((error: unknown) => {
      throw new Problem(
        'keys_not_found',
        `Cannot fetch the keys from "jwksUrl": ${getErrorMessage(error)}`,
        {
          field: 'jwksUrl',
        },
      );
    });
    return { keys, jwksUrl, fetchError: null };
  }
}

function toView({
  id,
  namespace,
  domains,
  owners = [],
  keys,
  jwksUrl,
  refreshInterval,
  fetchError,
}: Signer): SignerView {
  return {
    name: id,
    namespace,
    domains,
    owners,
    ...(jwksUrl && { jwksUrl, refreshInterval }),
    keys: keys.map(toKeyView),
    fetchError: fetchError ?? undefined,
  };
}
