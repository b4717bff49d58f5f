import { createLocalJWKSet, type JSONWebKeySet } from 'jose';
import { z } from 'zod';
import { getErrorMessage } from '../../common/problem.js';
import { SingleFlight } from '../../common/single-flight.js';
import { quote } from '../../common/text.js';
import { validateTlsMaterial } from '../../common/tls-material.js';
import { readSettingFile } from '../../platform/config/watched-files.js';
import type { Credential } from '../../platform/outbound/credential.js';
import { fetchJson, fetchKeySet } from '../../platform/outbound/fetch-json.js';
import type { OutboundClient } from '../../platform/outbound/outbound-client.js';
import { OutboundError } from '../../platform/outbound/outbound-error.js';
import type { Logger } from '../../platform/telemetry/logger.js';
import { secureUrlSchema, type IssuerConfig } from './identity-file.js';
import { listMetadataUrls } from './metadata-urls.js';

/** The minimum interval after a failed fetch, and between fetches triggered by an unknown key. */
export const REFETCH_COOLDOWN_MS = 5000;

/** OpenID Connect Discovery 1.0, section 3, and RFC 8414. An insecure optional endpoint is treated as absent. */
const metadataSchema = z.object({
  issuer: z.string(),
  jwks_uri: secureUrlSchema,
  authorization_endpoint: secureUrlSchema.optional().catch(undefined),
  token_endpoint: secureUrlSchema.optional().catch(undefined),
  revocation_endpoint: secureUrlSchema.optional().catch(undefined),
});
type Metadata = z.infer<typeof metadataSchema>;

export type KeySource = Pick<IssuerConfig, 'issuer' | 'jwksUrl' | 'caFile' | 'tokenFile'>;

/**
 * The key set of one issuer and, if discovery is used, its endpoints. The last valid key set is
 * retained during an outage of any duration.
 */
export class IssuerKeys {
  metadata?: Metadata;
  /** Replaced only when the keys change. */
  keyResolver?: ReturnType<typeof createLocalJWKSet>;
  /** The error message of the last fetch, or undefined if it succeeded. */
  failure?: string;
  private serializedKeys?: string;
  private fetchedAt = -Infinity;
  private readonly fetches = new SingleFlight<void>();

  constructor(
    readonly source: KeySource,
    private readonly outbound: OutboundClient,
    private readonly logger: Logger,
  ) {}

  /** Fetches, unless the last attempt ended within `maxAgeMs`. Never rejects. */
  refresh(maxAgeMs: number): Promise<void> {
    const minIntervalMs = this.failure ? Math.min(maxAgeMs, REFETCH_COOLDOWN_MS) : maxAgeMs;
    return performance.now() - this.fetchedAt >= minIntervalMs
      ? this.fetches.run(this.source.issuer, () => this.fetchAndStoreKeys())
      : this.fetches.waitFor(this.source.issuer);
  }

  private async fetchAndStoreKeys(): Promise<void> {
    const { issuer, jwksUrl } = this.source;
    try {
      const url = new URL(jwksUrl ?? (await this.discoverMetadata()).jwks_uri);
      const credential = await this.loadCredential(url);
      const keySet = await fetchKeySet(this.outbound, url, { credential });
      if (this.failure) this.logger.info({ issuer }, "Fetched an issuer's keys after an outage");
      this.failure = undefined;
      this.storeKeys(keySet);
    } catch (error) {
      const cause = getErrorMessage(error);
      if (cause !== this.failure)
        this.logger.warn({ issuer, cause }, "Cannot fetch an issuer's keys");
      this.failure = cause;
    }
    this.fetchedAt = performance.now();
  }

  private storeKeys({ keys }: JSONWebKeySet): void {
    // Some issuers list their keys in a different order each time.
    const serializedKeys = String(keys.map((key) => JSON.stringify(key)).sort());
    if (serializedKeys === this.serializedKeys) return;
    this.keyResolver = createLocalJWKSet({ keys });
    this.serializedKeys = serializedKeys;
    const { issuer } = this.source;
    this.logger.info({ issuer, keys: keys.length }, "An issuer's key set has changed");
  }

  private async discoverMetadata(): Promise<Metadata> {
    const credential = await this.loadCredential(new URL(this.source.issuer));
    const failures: string[] = [];
    for (const url of listMetadataUrls(this.source.issuer)) {
      try {
        return (this.metadata = await this.fetchMetadata(url, credential));
      } catch (error) {
        failures.push(getErrorMessage(error));
        if (isConnectionFailure(error)) break;
      }
    }
    throw new Error(failures.join('; '));
  }

  private async fetchMetadata(url: URL, credential: Credential): Promise<Metadata> {
    const { issuer } = this.source;
    const metadata = await fetchJson(this.outbound, url, metadataSchema, { credential });
    if (metadata.issuer !== issuer)
      throw new Error(`${url.href} names the issuer ${quote(metadata.issuer)}, not "${issuer}"`);
    return metadata;
  }

  /** Reads `caFile` and `tokenFile` on every call, since the kubelet rotates them. */
  private async loadCredential({ origin }: URL): Promise<Credential> {
    const { issuer, jwksUrl, caFile, tokenFile } = this.source;
    const ca = caFile && String(await readSettingFile('caFile', caFile));
    const tlsError = validateTlsMaterial({ ca });
    if (tlsError) throw new Error(`caFile (${caFile}) ${tlsError.message}`);

    // A discovery document may contain any URL, so the token is sent only to the configured origin.
    if (!tokenFile || origin !== new URL(jwksUrl ?? issuer).origin) return { origin, ca };
    const token = String(await readSettingFile('tokenFile', tokenFile)).trim();
    return { origin, ca, headers: { authorization: `Bearer ${token}` } };
  }
}

/** True if no response arrived, so that another path on the same host would also fail. */
function isConnectionFailure(error: unknown): boolean {
  const { cause } = error as Error;
  return (
    cause instanceof OutboundError && !['bad_redirect', 'reply_too_large'].includes(cause.failure)
  );
}
