import { Inject, Injectable } from '@nestjs/common';
import type { Caller } from '../caller.js';
import { getErrorMessage, Problem, type Warning } from '../../common/problem.js';
import { redactUrls } from '../../common/redact-urls.js';
import { quote } from '../../common/text.js';
import { parseCertificates } from '../../common/tls-material.js';
import { LogFollower } from '../../platform/change-log/log-follower.js';
import { LogWriter } from '../../platform/change-log/log-writer.js';
import { CredentialStore } from '../../platform/outbound/credential-store.js';
import {
  OPERATOR,
  type CertificateSummary,
  type StoredCredential,
} from '../../platform/outbound/credential.js';
import { DestinationCheck } from '../../platform/outbound/destination-check.js';
import { coversPublicSuffix } from '../../platform/outbound/origin-pattern.js';
import { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { requestAccessToken } from '../../platform/outbound/token-endpoint.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import type { CredentialInput, CredentialView, SavedCredential } from './credentials.schemas.js';
import { Namespaces } from '../namespaces/namespaces.js';

const MAX_CREDENTIALS = 5000;

@Injectable()
export class CredentialsService {
  constructor(
    private readonly store: CredentialStore,
    private readonly writer: LogWriter,
    private readonly namespaces: Namespaces,
    private readonly destinations: DestinationCheck,
    private readonly outbound: OutboundClient,
    @Inject(LOGGER) logger: Logger,
    follower: LogFollower,
  ) {
    follower.addCollection(store.collection);
    store.on('tokenStatus', (credential, cause) => {
      if (cause) logger.warn({ credential, cause }, 'Cannot get an access token for a credential');
      else logger.info({ credential }, 'Got an access token for a credential after a failure');
    });
  }

  list(): CredentialView[] {
    return this.store.collection.listAll().map(toView);
  }

  async put(caller: Caller, id: string, input: CredentialInput): Promise<SavedCredential> {
    await this.namespaces.assertExists(input.namespace);
    await this.assertDestinationsAllowed(input);
    const credential = toStoredCredential(id, input);
    const { collection } = this.store;
    await this.writer.submit<StoredCredential>({
      collection,
      id,
      actor: caller.id,
      action: 'credential.set',
      decide: () => credential,
      getLimits: () => [
        collection.createUniqueLimit(credential, () => this.createDuplicateError(credential)),
        collection.createCountLimit(id, MAX_CREDENTIALS),
      ],
    });
    return { ...toView(credential), warnings: await this.testTokenRequest(input) };
  }

  async remove(caller: Caller, id: string): Promise<void> {
    await this.writer.submit<StoredCredential>({
      collection: this.store.collection,
      id,
      actor: caller.id,
      action: 'credential.deleted',
      decide: (existing) => {
        if (!existing) throw new Problem('not_found', `Credential ${quote(id)} does not exist.`);
        return undefined;
      },
    });
  }

  private async assertDestinationsAllowed({ origin, oauth }: CredentialInput): Promise<void> {
    if (await coversPublicSuffix(origin)) {
      const detail = `"origin" must be under a domain that you control: the hosts that match ${origin} are under a public suffix, and can belong to anyone.`;
      throw new Problem('invalid_request', detail, { field: 'origin' });
    }
    if (oauth) await this.destinations.check(new URL(oauth.tokenUrl), 'oauth.tokenUrl');
  }

  /** A failure is only a warning: the provider may be down, or not have the new secret yet. */
  private async testTokenRequest({
    oauth,
    namespace,
  }: CredentialInput): Promise<Warning[] | undefined> {
    if (!oauth) return undefined;
    try {
      const tls = this.store.getTokenEndpointTls(oauth, namespace);
      await requestAccessToken((request) => this.outbound.request(request), oauth, tls);
      return undefined;
    } catch (error) {
      const message = `The token request failed: ${getErrorMessage(error)}`;
      return [{ code: 'token_unavailable', path: 'oauth', message }];
    }
  }

  private createDuplicateError({ owner, origin, namespace }: StoredCredential): Problem {
    // Absent if the other credential is in the same batch.
    const other = this.store.find(owner ?? OPERATOR, origin, namespace);
    const subject =
      other?.origin === origin && other.namespace === namespace
        ? `The credential "${other.id}"`
        : 'Another credential';
    return new Problem(
      'already_exists',
      `${subject} already has this owner and origin${namespace ? ` in namespace "${namespace}"` : ''}.`,
      {
        field: 'origin',
      },
    );
  }
}

function toStoredCredential(id: string, input: CredentialInput): StoredCredential {
  const { origin, owner, namespace, headers, oauth, ca, cert, key } = input;
  // `ca` and `cert` are not stored as secrets, so a private key in the same PEM file is dropped.
  const extractCertificates = (pem?: string): string | undefined =>
    pem && parseCertificates(pem).join('');
  const [caBundle, chain] = [extractCertificates(ca), extractCertificates(cert)];
  const [leaf] = summariseCertificates(cert);
  const stored: StoredCredential = {
    id,
    origin,
    ...(owner && { owner }),
    ...(namespace && { namespace }),
    ...(caBundle && { ca: caBundle }),
    ...(chain && { cert: chain }),
    summary: { ca: summariseCertificates(ca), ...(leaf && { cert: leaf }) },
    secrets: { ...(headers && { headers }), ...(key && { key }) },
  };
  if (!oauth) return stored;
  const { clientSecret, ...client } = oauth;
  return { ...stored, oauth: client, secrets: { ...stored.secrets, clientSecret } };
}

function toView({
  id,
  origin,
  owner,
  namespace,
  oauth,
  summary,
  secrets,
}: StoredCredential): CredentialView {
  const headerNames = Object.keys(secrets.headers ?? {});
  const client = oauth && { ...oauth, tokenUrl: redactUrls(oauth.tokenUrl) };
  return { name: id, origin, owner, namespace, headerNames, oauth: client, ...summary };
}

function summariseCertificates(pem = ''): CertificateSummary[] {
  // `subject` is absent if the certificate has only subject alternative names.
  return parseCertificates(pem).map(({ subject, subjectAltName, validTo }) => ({
    subject: subject || (subjectAltName ?? ''),
    expiresAt: new Date(validTo).toISOString(),
  }));
}
