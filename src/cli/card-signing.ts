import { existsSync, type WriteFileOptions } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { Card } from '../domain/cards/card.js';
import { resolveEndpoint } from '../domain/cards/endpoint.js';
import { toEndpointUrl, getHostAndPort, parseHttpUrl } from '../domain/cards/urls.js';
import { OperatorError } from '../common/operator-error.js';
import { getErrorMessage } from '../common/problem.js';
import { quote } from '../common/text.js';
import { sanitizeForDisplay } from '../domain/findings/findings.js';
import { isKeyUnexpired, readJwks } from '../domain/signatures/keys.js';
import { signCard } from '../domain/signatures/sign-card.js';
import {
  generateSigningKey,
  exportPrivateJwk,
  readSigningKey,
} from '../domain/signatures/signing-key.js';
import { evaluateTrust } from '../domain/signatures/trust.js';
import { verifyCard } from '../domain/signatures/verify-card.js';
import { loadCard, loadDocument } from './card-source.js';
import { EXIT } from './exit.js';
import { readInput } from './input.js';
import { toJson } from './output.js';

export interface KeygenOptions {
  out: string;
  alg: string;
  kid?: string;
}

export interface SignOptions {
  key: string;
  kid?: string;
  jku?: string;
  out?: string;
}

export interface VerifyOptions {
  jwks: string;
  domain?: string[];
  endpoint?: string;
  json?: boolean;
}

/** Card deviations that an SDK rejects or normalises differently before it verifies a signature. */
const SDK_INCOMPATIBLE_WARNINGS = new Set(['wrong_type', 'sdk_internal_form']);

export async function runKeygen({ out, alg, kid }: KeygenOptions): Promise<void> {
  const [privateFile, publicFile] = [`${out}.private.json`, `${out}.jwks.json`];
  const existingFile = [privateFile, publicFile].find((file) => existsSync(file));
  if (existingFile)
    throw new OperatorError(`${existingFile} exists. Choose another name with --out.`);

  const key = await generateSigningKey(alg, kid);
  await writeOutputFile(privateFile, formatJsonFile(exportPrivateJwk(key)), {
    flag: 'wx',
    mode: 0o600,
  });
  await writeOutputFile(publicFile, formatJsonFile({ keys: [{ ...key.publicJwk, use: 'sig' }] }));
  console.log(`Wrote ${privateFile} (keep it secret) and ${publicFile} (enrol it).`);
  console.log(`The key id is ${key.publicJwk.kid}`);
}

export async function runSign(source: string, options: SignOptions): Promise<void> {
  const jku = options.jku === undefined ? undefined : parseHttpUrl(options.jku);
  if (typeof jku === 'string') throw new OperatorError(`--jku ${jku}.`);
  const key = await readSigningKey((await readInput(options.key)).toString(), options.kid);
  const { card } = await loadCard(source);
  const { text, uncheckedBySdks } = await signCard(card, key, jku?.href);

  if (options.out === undefined) process.stdout.write(text);
  else await writeOutputFile(options.out, text);
  if (uncheckedBySdks.length > 0) {
    printNote(
      `The JavaScript or Python SDK may not notice a change to ${uncheckedBySdks.join(', ')}.`,
    );
  }
  if (!isSdkCompatible(card)) {
    printNote(
      'The JavaScript and Python SDKs may not verify this card. See `rollcall card check`.',
    );
  }
}

export async function runVerify(source: string, options: VerifyOptions): Promise<void> {
  const { card, cardUrl } = await loadCard(source);
  const { value: jwks } = await loadDocument(options.jwks);
  // A published JWKS may contain unusable keys. If none is usable, the strict parse throws the
  // cause.
  const usableKeys = await readJwks(jwks, { skipUnusable: true });
  const keys = usableKeys.length > 0 ? usableKeys : await readJwks(jwks);

  const signer = options.jwks.replace(/\?.*/, '');
  const verification = await verifyCard(
    card.text,
    keys.map(({ jwk }) => ({ signer, jwk })),
  );
  const { domain: domains, endpoint } = options;
  if (endpoint !== undefined && !domains) throw new OperatorError('--endpoint requires --domain.');
  const host = domains
    ? getHostAndPort(toEndpointUrl(resolveEndpoint(card, { endpoint, cardUrl }).url)).host
    : 'unchecked.invalid';
  const thumbprints = keys.map(({ thumbprint }) => thumbprint);
  for (const { jwk } of keys) {
    if (!isKeyUnexpired(jwk, Date.now())) printNote(`The key ${quote(jwk.kid)} has expired.`);
  }
  const { state, reason, signature } = evaluateTrust(verification, host, [
    { name: signer, domains: domains ?? [host], thumbprints },
  ]);
  if (state !== 'verified') process.exitCode = EXIT.failed;

  if (options.json) return console.log(toJson({ trust: state, reason, verification }));
  console.log(sanitizeForDisplay(`${state}: ${reason}`));
  if (!signature) return;
  console.log(`Canonical form: ${signature.form}`);
  for (const path of signature.uncovered) console.log(sanitizeForDisplay(`Not covered: ${path}`));
  if (!domains)
    printNote("The agent's host was not checked. Pass the signer's domains with --domain.");
}

function isSdkCompatible({ profile, warnings }: Card): boolean {
  return (
    profile.dialect !== 'capability-list' &&
    !warnings.some(({ code }) => SDK_INCOMPATIBLE_WARNINGS.has(code))
  );
}

function printNote(text: string): void {
  console.error(`Note: ${sanitizeForDisplay(text)}`);
}

function formatJsonFile(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

async function writeOutputFile(
  file: string,
  text: string,
  options?: WriteFileOptions,
): Promise<void> {
  await writeFile(file, text, options).catch((error: unknown) => {
    throw new OperatorError(`Cannot write ${file}: ${getErrorMessage(error)}.`);
  });
}
