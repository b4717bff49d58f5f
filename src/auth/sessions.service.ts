import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Problem } from '../common/problem.js';
import { compareText, quote } from '../common/text.js';
import { ADMIN_CLIENT_ID } from '../platform/config/defaults.js';
import type { Action } from '../platform/change-log/actions.js';
import type { Command } from '../platform/change-log/change.js';
import { LogFollower } from '../platform/change-log/log-follower.js';
import { LogWriter } from '../platform/change-log/log-writer.js';
import { ResourceCollection } from '../platform/change-log/resource-collection.js';
import { Replicas } from '../platform/cluster/replicas.js';
import type { Caller } from './caller.js';
import { isUnexpired, type Client } from './client.js';
import { ClientsService } from './clients.service.js';
import { ADMIN } from './scopes.js';
import { generateSecret } from './secrets.js';
import {
  allowsOwnerAccess,
  formatCode,
  parseCode,
  hashSessionSecret,
  findClientSecretHash,
  type Session,
  type SessionLimits,
} from './session.js';
import { assertQuota, getOwnerKey } from './shared-quota.js';

export const LINK_LIFETIME_MINUTES = 10;
const LIFETIME_MS = { link: LINK_LIFETIME_MINUTES * 60_000, active: 7 * 86_400_000 };
const SESSION_LIMIT = { resource: 'sessions', maxCount: 10_000 };
const MAX_SESSIONS_PER_CLIENT = 50;
const PRUNE_INTERVAL_MS = 60_000;

export interface AuthenticatedSession {
  client: Client;
  session: Session;
  refreshToken: string;
}

/** Lets a browser refresh its tokens without storing a client secret. */
@Injectable()
export class SessionsService {
  private readonly sessions = new ResourceCollection<Session>('session');
  /** The client of each session that is being committed, by session id. */
  private readonly pendingClients = new Map<string, Client>();

  constructor(
    private readonly clients: ClientsService,
    private readonly writer: LogWriter,
    private readonly follower: LogFollower,
    replicas: Replicas,
  ) {
    follower.addCollection(this.sessions);
    replicas.repeatOnOne('delete expired sessions', PRUNE_INTERVAL_MS, () => this.pruneSessions());
  }

  getSession(id: string): Session | undefined {
    return this.sessions.getState(id);
  }

  /** Returns the code of a link that signs in as the admin client. */
  createSignInLink(): Promise<string> {
    const admin = this.clients.get(ADMIN_CLIENT_ID) as Client;
    return this.createSession(admin, admin.secrets[0]?.hash ?? '', 'link');
  }

  /**
   * Returns the refresh token. `clientSecretHash` identifies the secret that authenticated
   * `client`.
   */
  openSession(client: Client, clientSecretHash: string, limits: SessionLimits): Promise<string> {
    return this.createSession(client, clientSecretHash, 'active', limits);
  }

  async redeemLink(code: string): Promise<AuthenticatedSession | undefined> {
    const found = await this.findSession(code, 'link');
    if (!found) return undefined;
    const { session, client, clientSecretHash } = found;
    const secret = generateSecret();
    const active = buildSession(
      session.id,
      client,
      'active',
      hashSessionSecret(secret, clientSecretHash),
    );
    // Checked in the commit, so that only one of two concurrent redemptions succeeds, and only
    // before the link expires.
    const stored = await this.submitChange(client.id, session.id, 'session.opened', (current) =>
      current?.state === 'link' && isUnexpired(current, Date.now()) ? active : current,
    );
    if (stored?.secrets.hash !== active.secrets.hash) return undefined;
    return {
      client,
      session: active,
      refreshToken: formatCode(session.id, secret),
    };
  }

  async resumeSession(refreshToken: string): Promise<AuthenticatedSession | undefined> {
    const found = await this.findSession(refreshToken, 'active');
    return found && { client: found.client, session: found.session, refreshToken };
  }

  async closeSession(caller: Caller, id: string): Promise<void> {
    await this.submitChange(caller.id, id, 'session.closed', (session) => {
      if (session && canClose(caller, session)) return undefined;
      throw new Problem('not_found', `Session ${quote(id)} does not exist.`);
    });
  }

  private async findSession(
    code: string,
    state: Session['state'],
  ): Promise<{ session: Session; client: Client; clientSecretHash: string } | undefined> {
    const { id, secret } = parseCode(code);
    return this.follower.find(() => {
      const session = this.sessions.getState(id);
      if (session?.state !== state) return undefined;
      const client = this.clients.get(session.clientId);
      const clientSecretHash = findClientSecretHash(session, secret, client, Date.now());
      return client && clientSecretHash ? { session, client, clientSecretHash } : undefined;
    });
  }

  private async createSession(
    client: Client,
    clientSecretHash: string,
    state: Session['state'],
    limits: SessionLimits = {},
  ): Promise<string> {
    const newestFirst = this.sessions
      .listAll()
      .filter(({ clientId }) => clientId === client.id)
      .sort((a, b) => compareText(b.expiresAt, a.expiresAt));
    await this.deleteSessions(newestFirst.slice(MAX_SESSIONS_PER_CLIENT - 1));

    const [id, secret] = [randomBytes(8).toString('hex'), generateSecret()];
    const [actor, action]: [string | null, Action] =
      state === 'link' ? [null, 'session.offered'] : [client.id, 'session.opened'];
    const session = buildSession(id, client, state, hashSessionSecret(secret, clientSecretHash));
    if (!client.scopes.includes(ADMIN)) this.assertCapacity(client);
    this.pendingClients.set(id, client);
    try {
      await this.submitChange(actor, id, action, () => ({ ...session, ...limits }));
    } finally {
      this.pendingClients.delete(id);
    }
    return formatCode(id, secret);
  }

  private assertCapacity({ owner, namespace }: Client): void {
    const clientBySession = new Map<string, Client | undefined>(this.pendingClients);
    for (const { id, clientId } of this.sessions.listAll())
      clientBySession.set(id, this.clients.get(clientId));
    const ownerCount = [...clientBySession.values()].filter(
      (client) =>
        client && getOwnerKey(client.owner, client.namespace) === getOwnerKey(owner, namespace),
    ).length;
    const usage = { totalCount: clientBySession.size, ownerCount };
    assertQuota(SESSION_LIMIT, owner, usage, { owner: 'limit_reached', total: 'limit_reached' });
  }

  private pruneSessions(): Promise<unknown> {
    const isInvalid = (session: Session): boolean =>
      !isUnexpired(session, Date.now()) || !this.clients.get(session.clientId);
    return this.deleteSessions(this.sessions.listAll().filter(isInvalid));
  }

  private deleteSessions(sessions: Session[]): Promise<unknown> {
    return Promise.all(
      sessions.map(({ id }) => this.submitChange(null, id, 'session.expired', () => undefined)),
    );
  }

  private async submitChange(
    actor: string | null,
    id: string,
    action: Action,
    decide: Command<Session>['decide'],
  ): Promise<Session | undefined> {
    const collection = this.sessions;
    return (await this.writer.submit({ collection, id, actor, action, decide })).after;
  }
}

/** A token without its owner's privileges cannot close a session that has them. */
function canClose(caller: Caller, session: Session): boolean {
  if (caller.isAdmin) return true;
  return session.clientId === caller.id && !(caller.impliedReader && allowsOwnerAccess(session));
}

function buildSession(id: string, client: Client, state: Session['state'], hash: string): Session {
  const expiresAt = new Date(Date.now() + LIFETIME_MS[state]).toISOString();
  return { id, clientId: client.id, state, expiresAt, secrets: { hash } };
}
