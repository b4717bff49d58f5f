import { createSecretKey, type KeyObject } from 'node:crypto';
import { z } from 'zod';
import { domainNameSchema, listSchema, reportIssue } from './setting-types.js';

/** From RFC 8945, 6, which forbids the use of HMAC-MD5. */
export const TSIG_ALGORITHMS = {
  'hmac-sha1': { hash: 'sha1', macBytes: 20 },
  'hmac-sha224': { hash: 'sha224', macBytes: 28 },
  'hmac-sha256': { hash: 'sha256', macBytes: 32 },
  'hmac-sha384': { hash: 'sha384', macBytes: 48 },
  'hmac-sha512': { hash: 'sha512', macBytes: 64 },
} as const;

const MIN_SECRET_BYTES = 16;
/** With the longest question and MAC, the TSIG record still fits in a UDP response of 512 bytes. */
const MAX_NAME_LENGTH = 110;

export interface TsigKey {
  /** In lower case, without a trailing dot. */
  name: string;
  algorithm: keyof typeof TSIG_ALGORITHMS;
  secret: KeyObject;
}

/** Entries have the format of `dig -y`. An error gives an entry's number, never its secret. */
export const tsigKeysSchema = listSchema.transform((entries, context) => {
  const keys: TsigKey[] = [];
  for (const [index, entry] of entries.entries()) {
    const result = parseTsigKey(entry, keys);
    if (typeof result === 'string') return reportIssue(context, `entry ${index + 1} ${result}`);
    keys.push(result);
  }
  return keys;
});

/** Returns an error message if `entry` is invalid. */
function parseTsigKey(entry: string, previousKeys: readonly TsigKey[]): TsigKey | string {
  const fields = entry.split(':');
  if (fields.length !== 3) return 'must have the format algorithm:name:secret';
  const [algorithmText = '', nameText, secretText = ''] = fields;

  const algorithm = algorithmText.toLowerCase();
  if (!isAlgorithm(algorithm))
    return `must start with one of ${Object.keys(TSIG_ALGORITHMS).join(', ')}`;
  // Key names often have underscores, which are not valid in a host name.
  const isValidName = domainNameSchema.safeParse(nameText?.replaceAll('_', '-')).success;
  const name = nameText?.toLowerCase().replace(/\.$/, '') ?? '';
  if (!isValidName || name.length > MAX_NAME_LENGTH)
    return `must have a key name that is a domain name of at most ${MAX_NAME_LENGTH} characters`;
  if (previousKeys.some((key) => key.name === name)) return `repeats the key name "${name}"`;
  const secret = Buffer.from(secretText, 'base64');
  if (!z.base64().safeParse(secretText).success || secret.length < MIN_SECRET_BYTES)
    return `must have a base64 secret of at least ${MIN_SECRET_BYTES} bytes`;
  return { name, algorithm, secret: createSecretKey(secret) };
}

function isAlgorithm(name: string): name is TsigKey['algorithm'] {
  return Object.hasOwn(TSIG_ALGORITHMS, name);
}
