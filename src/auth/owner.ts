import { z } from 'zod';
import { nameSchema } from '../platform/http/schemas.js';

/** A subject or team name from an external issuer or a certificate. */
export const EXTERNAL_NAME_PATTERN = /^[^\p{C}\p{Zl}\p{Zp}]{1,512}$/u;
/** The prefix, before the slash, of the ids and owners from one issuer. */
export const REALM_PATTERN = /^[a-z][a-z0-9-]{0,31}$/;

/** A local team name, which has no slash, or an external owner such as `corp/retail`. */
export const ownerSchema = z
  .string()
  .refine(
    (owner) => nameSchema.safeParse(owner).success || isExternalOwner(owner),
    'must be up to 100 letters, digits and . _ - : @, or an external owner in the form <issuer>/<name>',
  );

function isExternalOwner(owner: string): boolean {
  const [realm = '', ...rest] = owner.split('/');
  return REALM_PATTERN.test(realm) && EXTERNAL_NAME_PATTERN.test(rest.join('/').replace(/^~/, ''));
}
