import { isDeepStrictEqual } from 'node:util';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { OperatorError } from '../../common/operator-error.js';
import { Settings } from '../../platform/config/settings.js';
import { readSettingFile, watchFiles } from '../../platform/config/watched-files.js';
import { Scheduler } from '../../platform/scheduler/scheduler.js';
import { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { LOGGER, type Logger } from '../../platform/telemetry/logger.js';
import { listAuthorizationServers, type AuthorizationServer } from '../oauth-metadata.js';
import { listMcpAudiences } from '../resource-indicator.js';
import type { SignInIssuer } from '../session.schemas.js';
import { CertificateIdentities } from './certificate-identities.js';
import { parseIdentityFile, type IdentityFile } from './identity-file.js';
import { IssuerKeys, type KeySource } from './issuer-keys.js';
import { ExternalIssuer } from './external-issuer.js';

const KEY_CHECK_INTERVAL_MS = 1000;

/** The issuers and certificate identities of the current identity file. */
@Injectable()
export class ExternalIdentities implements OnModuleInit, OnModuleDestroy {
  certificates = new CertificateIdentities();
  private issuers = new Map<string, ExternalIssuer>();
  private stopWatching?: () => void;

  constructor(
    private readonly settings: Settings,
    private readonly outbound: OutboundClient,
    private readonly scheduler: Scheduler,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  async onModuleInit(): Promise<void> {
    const path = this.settings.identity.file;
    if (!path) return;
    const read = (): Promise<Buffer> => readSettingFile('ROLLCALL_IDENTITY_FILE', path);
    const apply = (bytes: Buffer): void => this.applyIdentityFile(parseIdentityFile(bytes, path));
    const contents = await read();
    apply(contents);
    this.stopWatching = watchFiles({ name: 'identity file', contents, read, apply }, this.logger);

    // Not awaited: an unresponsive issuer must not block other issuers or shutdown.
    this.scheduler.repeat("refresh issuers' keys", KEY_CHECK_INTERVAL_MS, () => {
      for (const issuer of this.issuers.values()) void issuer.refreshKeysIfDue();
    });
  }

  onModuleDestroy(): void {
    this.stopWatching?.();
  }

  /** `iss` is the issuer claim of a token. */
  getIssuer(iss: string): ExternalIssuer | undefined {
    return this.issuers.get(iss);
  }

  /** The token and revocation endpoints of the sign-in issuers. Does not wait for discovery. */
  get tokenEndpoints(): string[] {
    return [...this.issuers.values()]
      .flatMap(({ signIn }) => [signIn?.tokenEndpoint, signIn?.revocationEndpoint])
      .filter((endpoint) => endpoint !== undefined);
  }

  listAuthorizationServers(): AuthorizationServer[] {
    return listAuthorizationServers(this.settings.publicUrl, [...this.issuers.values()]);
  }

  async listSignInIssuers(): Promise<SignInIssuer[]> {
    const issuers = [...this.issuers.values()].filter(({ config }) => config.signIn);
    const undiscovered = issuers.filter(({ signIn }) => !signIn);
    await Promise.all(undiscovered.map((issuer) => issuer.refreshKeysIfDue()));
    return issuers.flatMap(({ signIn }) => signIn ?? []);
  }

  private applyIdentityFile({ issuers, certificates }: IdentityFile): void {
    if (certificates && !this.settings.identity.tls?.clientCaFile) {
      throw new OperatorError(
        'ROLLCALL_TLS_CLIENT_CA_FILE is required with "certificates" in ROLLCALL_IDENTITY_FILE.',
      );
    }
    for (const previous of [this.certificates, ...this.issuers.values()])
      previous.isSuperseded = true;
    this.certificates = new CertificateIdentities(certificates);
    this.issuers = new Map(
      issuers.map((config) => [
        config.issuer,
        new ExternalIssuer(
          config,
          this.getOrCreateKeys(config),
          config.type === 'oidc' ? listMcpAudiences(this.settings.publicUrl) : [],
        ),
      ]),
    );
  }

  /**
   * Reuses fetched keys, so that tokens stay valid if a grant is edited during an issuer outage.
   */
  private getOrCreateKeys({ issuer, jwksUrl, caFile, tokenFile }: KeySource): IssuerKeys {
    const source = { issuer, jwksUrl, caFile, tokenFile };
    const existing = this.issuers.get(issuer)?.keys;
    if (existing && isDeepStrictEqual(existing.source, source)) return existing;
    return new IssuerKeys(source, this.outbound, this.logger);
  }
}
