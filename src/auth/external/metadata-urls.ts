import { deduplicate } from '../../common/collections.js';

const OPENID_PATH = '/.well-known/openid-configuration';
const OAUTH_PATH = '/.well-known/oauth-authorization-server';

/**
 * The locations of an issuer's metadata, in order of precedence. OpenID Connect Discovery appends
 * the well-known path to the issuer's path, and RFC 8414 inserts it before. Providers mix the two.
 */
export function listMetadataUrls(issuer: string): URL[] {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  const paths = [path + OPENID_PATH, OAUTH_PATH + path, OPENID_PATH + path, path + OAUTH_PATH];
  return deduplicate(paths).map((candidate) => new URL(origin + candidate));
}
