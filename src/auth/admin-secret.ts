import { readFile, rename, writeFile } from 'node:fs/promises';
import { OperatorError } from '../common/operator-error.js';
import { getErrorCode } from '../common/problem.js';
import { getAdminSecretPath } from '../platform/config/defaults.js';
import type { Settings } from '../platform/config/settings.js';
import { generateSecret } from './secrets.js';

/** Returns `adminSecret` or, with the embedded database, a secret generated on first startup. */
export async function loadAdminSecret({ adminSecret, dataDir }: Settings): Promise<string> {
  if (adminSecret) return adminSecret;
  const path = getAdminSecretPath(dataDir);
  try {
    const stored = (await readFile(path, 'utf8')).trim();
    if (!stored)
      throw new OperatorError(`${path} is empty. Delete it to generate a new admin secret.`);
    return stored;
  } catch (error) {
    if (getErrorCode(error) !== 'ENOENT') throw error;
  }
  const secret = generateSecret();
  await writeFile(`${path}.new`, `${secret}\n`, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
  return secret;
}
