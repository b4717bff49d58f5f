import { randomBytes, timingSafeEqual } from 'node:crypto';
import { sha256 } from '../common/text.js';

/** Hex-encoded, so that it needs no quoting or escaping and cannot be parsed as a CLI option. */
export function generateSecret(): string {
  return randomBytes(32).toString('hex');
}

/** A slow hash is unnecessary: all stored secrets are generated, with 256 bits of entropy. */
export function hashSecret(secret: string): string {
  return sha256(secret);
}

export function matchesHash(secret: string, hash: string): boolean {
  return timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(hash));
}
