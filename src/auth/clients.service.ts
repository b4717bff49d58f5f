import { randomBytes } from 'node:crypto';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Problem } from '../common/problem.js';
import { ADMIN_CLIENT_ID } from '../platform/config/defaults.js';
import { Settings } from '../platform/config/settings.js';
import { ResourceStores, type ResourceStore } from '../platform/change-log/resource-store.js';
import { loadAdminSecret } from './admin-secret.js';
import type { Caller } from './caller.js';
import { rotateSecret, type Client } from './client.js';
import type {
  ClientPatch,
  ClientView,
  ClientWithSecret,
  NewClient,
  Rotation,
} from './clients.schemas.js';
import { toNamespaceMembers, type NamespaceAccess } from './namespaces/namespace.js';
import { Namespaces } from './namespaces/namespaces.js';
import { ADMIN } from './scopes.js';
import { generateSecret, hashSecret } from './secrets.js';

const MAX_CLIENTS = 100_000;

@Injectable()
export class ClientsService implements OnModuleInit {
  private readonly store: ResourceStore<Client>;
  /** Built from the settings and never stored. */
  private admin?: Client;

  constructor(
    private readonly settings: Settings,
    private readonly namespaces: Namespaces,
    stores: ResourceStores,
  ) {
    this.store = stores.create('client', MAX_CLIENTS);
  }

  async onModuleInit(): Promise<void> {
    const secrets = [{ hash: hashSecret(await loadAdminSecret(this.settings)) }];
    const id = ADMIN_CLIENT_ID;
    this.admin = { id, owner: id, scopes: [ADMIN], nonce: id, secrets, createdAt: '' };
  }

  get(id: string): Client | undefined {
    return id === ADMIN_CLIENT_ID ? this.admin : this.store.getState(id);
  }

  list(): ClientView[] {
    return this.store.listAll().map(toView);
  }

  async create(
    caller: Caller,
    { id, scopes, owner = id, ...access }: NewClient,
  ): Promise<ClientWithSecret> {
    if (this.get(id))
      throw new Problem('already_exists', `Cannot create client "${id}": it already exists.`, {
        field: 'id',
      });
    await this.assertNamespacesExist(access);
    const secret = generateSecret();
    const client = await this.store.create(caller.id, {
      id,
      owner,
      scopes,
      ...access,
      nonce: randomBytes(8).toString('hex'),
      secrets: [{ hash: hashSecret(secret) }],
      createdAt: new Date().toISOString(),
    });
    return { ...toView(client), secret };
  }

  async update(caller: Caller, id: string, patch: ClientPatch): Promise<ClientView> {
    assertNotAdmin(id);
    await this.assertNamespacesExist(patch);
    return toView(await this.store.update(caller.id, id, (client) => ({ ...client, ...patch })));
  }

  async rotate(caller: Caller, id: string, { graceSeconds }: Rotation): Promise<ClientWithSecret> {
    assertNotAdmin(id);
    const secret = generateSecret();
    const oldSecretExpiresAt = new Date(Date.now() + graceSeconds * 1000).toISOString();
    const applyRotation = (client: Client): Client =>
      rotateSecret(client, secret, oldSecretExpiresAt);
    const client = await this.store.update(caller.id, id, applyRotation, 'rotated');
    return { ...toView(client), secret, oldSecretExpiresAt };
  }

  async remove(caller: Caller, id: string): Promise<void> {
    assertNotAdmin(id);
    await this.store.remove(caller.id, id);
  }

  private async assertNamespacesExist(access: NamespaceAccess): Promise<void> {
    await this.namespaces.assertExists(access.namespace);
    await this.namespaces.assertExists(access.readNamespaces, 'readNamespaces');
  }
}

function assertNotAdmin(id: string): void {
  if (id !== ADMIN_CLIENT_ID) return;
  throw new Problem(
    'invalid_request',
    `Cannot modify the built-in client "${id}". ROLLCALL_ADMIN_SECRET sets its secret.`,
  );
}

function toView(client: Client): ClientView {
  const { id, owner, scopes, createdAt } = client;
  const { namespace, readNamespaces } = toNamespaceMembers(client);
  return { id, owner, scopes, namespace, readNamespaces, createdAt };
}
