import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentCard, generateAgentCardSignature, verifyAgentCardSignature } from '@a2a-js/sdk';
import { exportPrivateJwk } from '../../src/domain/signatures/signing-key.js';
import { buildCard } from '../support/cards.js';
import { Child, spawnCli } from '../support/processes.js';
import {
  API_KEY_SECURITY,
  buildSecuredCard,
  buildSecuredLegacyCard,
} from '../support/secured-cards.js';
import { evaluateCardTrust, createTestKey, type TestKey } from '../support/signing.js';

/** Installed by .ci/setup/signatures.sh. */
const TOOLS_DIRECTORY = process.env.CI_TOOLS ?? join(homedir(), '.cache/rollcall-ci');
const PYTHON_ENV = join(TOOLS_DIRECTORY, 'card-signing');

type Action = 'sign' | 'verify';

async function readJsonOutput(child: Child) {
  const { code, stdout, stderr } = await child.result();
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

const stringifyAll = (values: object[]) => values.map((value) => JSON.stringify(value));

/** `release` selects an older SDK version. By default, the current one is used. */
function spawnPythonSdk(action: Action, key: TestKey, cards: string[], release?: string) {
  const jwk = action === 'sign' ? exportPrivateJwk(key) : key.publicJwk;
  const args = ['test/interop/sdks/python_sdk.py', action, JSON.stringify(jwk), ...cards];
  const env = { PYTHONPATH: release && join(PYTHON_ENV, release) };
  return new Child(join(PYTHON_ENV, 'bin/python'), args, env);
}

function runPythonSdk(action: Action, key: TestKey, cards: object[], release?: string) {
  return readJsonOutput(spawnPythonSdk(action, key, stringifyAll(cards), release));
}

function runGoSdk(action: Action, key: TestKey, cards: object[]) {
  const pem = key.privateKey.export({ format: 'pem', type: 'pkcs8' }).toString();
  return readJsonOutput(
    new Child(join(TOOLS_DIRECTORY, 'go/card-signing'), [
      action,
      pem,
      key.kid,
      ...stringifyAll(cards),
    ]),
  );
}

function signWithJsSdk(key: TestKey, unsigned: object) {
  const header = { alg: key.publicJwk.alg, kid: key.kid, typ: 'JOSE' };
  return generateAgentCardSignature(key.privateKey, header)(unsigned as AgentCard);
}

function verifyWithJsSdk(key: TestKey, cards: object[]) {
  const verify = verifyAgentCardSignature(async () => ({ ...key.publicJwk }));
  return Promise.all(
    cards.map((signed) =>
      verify(signed as AgentCard).then(
        () => true,
        () => false,
      ),
    ),
  );
}

let key: TestKey;
beforeAll(async () => {
  key = await createTestKey();
  // The JavaScript SDK logs each signature that it skips.
  jest.spyOn(console, 'debug').mockImplementation();
});

const evaluateAll = (cards: object[]) =>
  Promise.all(cards.map((signed) => evaluateCardTrust(signed, key.jwks)));

describe('cards that the SDKs sign', () => {
  const cardWithEmptyMembers = buildSecuredCard({ description: '', defaultOutputModes: [] });

  test('JavaScript', async () => {
    const typed = await signWithJsSdk(key, AgentCard.fromJSON(buildSecuredCard()));
    const plain = [
      buildSecuredCard(),
      cardWithEmptyMembers,
      buildSecuredCard(API_KEY_SECURITY),
      buildSecuredLegacyCard(),
    ];
    const signed = await Promise.all(plain.map((unsigned) => signWithJsSdk(key, unsigned)));

    expect(await evaluateAll([...signed, AgentCard.toJSON(typed) as object])).toMatchObject([
      { state: 'verified' },
      { state: 'verified', form: 'pruned' },
      { state: 'partial', blocking: ['securityRequirements'] },
      { state: 'partial', blocking: expect.arrayContaining(['url', 'security']) },
      { state: 'partial', form: 'pruned-without-schemes', blocking: ['securitySchemes'] },
    ]);
  });

  test.each([
    ['current', undefined, 'pruned'],
    ['1.1.2', '1.1.2', 'python-1.1'],
  ])('Python, %s', async (_, release, form) => {
    const legacyInterface = {
      url: 'https://agent.example.com/v03',
      protocolBinding: 'JSONRPC',
      protocolVersion: '0.3',
    };
    const current = buildSecuredCard().supportedInterfaces as object[];
    const twoVersions = buildSecuredCard({ supportedInterfaces: [...current, legacyInterface] });
    const unsigned = [
      buildSecuredCard(),
      cardWithEmptyMembers,
      buildSecuredCard(API_KEY_SECURITY),
      twoVersions,
    ];
    const signed = await runPythonSdk('sign', key, unsigned, release);

    expect(await evaluateAll(signed)).toMatchObject([
      { state: 'verified' },
      { state: 'verified' },
      { state: 'partial', form, blocking: ['securityRequirements'] },
      // Its server adds the 0.3 fields after signing.
      { state: 'verified', uncovered: expect.arrayContaining(['url', 'security']) },
    ]);
  });

  test.each([
    ['0.3.26', 'python-0.3'],
    ['0.3.23', 'python-0.3.23'],
  ])('Python, %s', async (release, form) => {
    const scopeless = buildSecuredLegacyCard({ security: [{ oauth: [] }] });
    const [signed, partiallySigned] = await runPythonSdk(
      'sign',
      key,
      [buildSecuredLegacyCard(), scopeless],
      release,
    );
    const moved = { ...signed, url: 'https://other.example.com/' };

    expect(await evaluateAll([signed, partiallySigned, moved])).toMatchObject([
      { state: 'verified', form },
      { state: 'partial', form, blocking: ['security'] },
      { state: 'refused' },
    ]);
  });

  test('Python 0.3, which distinguishes 1.0 from 1', async () => {
    const extensions = [{ uri: 'urn:x', params: { retries: 3, temperature: 1.5 } }];
    const unsigned = JSON.stringify(buildSecuredLegacyCard({ capabilities: { extensions } }));
    const child = spawnPythonSdk('sign', key, [unsigned.replace('1.5', '1.0')], '0.3.26');
    const served = (await child.result()).stdout.trim().slice(1, -1);

    expect(served).toContain('"temperature": 1.0');
    expect(await evaluateCardTrust(served, key.jwks)).toMatchObject({ state: 'verified' });
  });

  test('Go', async () => {
    const signed = await runGoSdk('sign', key, [
      buildSecuredCard(),
      buildSecuredCard(API_KEY_SECURITY),
    ]);
    const verified = { state: 'verified', form: 'as-served', uncovered: [] };
    expect(await evaluateAll(signed)).toMatchObject([verified, verified]);
  });
});

describe('cards that `rollcall card sign` signs', () => {
  const directory = mkdtempSync(join(tmpdir(), 'rollcall-sign-'));
  afterAll(() => rmSync(directory, { recursive: true }));

  async function signWithCli(signer: TestKey, unsigned: object) {
    const keyFile = join(directory, signer.kid);
    writeFileSync(keyFile, JSON.stringify(exportPrivateJwk(signer)));
    const child = spawnCli(['card', 'sign', '-', '--key', keyFile]);
    child.process.stdin?.end(JSON.stringify(unsigned));
    return readJsonOutput(child);
  }

  async function verifyWithAllSdks(signer: TestKey, cards: object[]) {
    const trustResults = await Promise.all(
      cards.map((signed) => evaluateCardTrust(signed, signer.jwks)),
    );
    return {
      rollcall: trustResults.map(({ state }) => state === 'verified'),
      js: await verifyWithJsSdk(signer, cards),
      python: await runPythonSdk('verify', signer, cards),
      go: await runGoSdk('verify', signer, cards),
    };
  }

  const buildExpectedResults = (expected: boolean[]) => ({
    rollcall: expected,
    js: expected,
    python: expected,
    go: expected,
  });

  test('verify with every SDK in each dialect, until they are edited', async () => {
    const signed = [];
    for (const unsigned of [
      buildSecuredCard(),
      buildSecuredCard(API_KEY_SECURITY),
      buildSecuredCard({ description: '', skills: [], 'x-vendor': { team: 'a' } }),
      buildSecuredLegacyCard(),
      buildSecuredLegacyCard({
        securitySchemes: { key: { type: 'apiKey', in: 'header', name: 'X-Key' } },
        security: [{ key: [] }],
        supportsAuthenticatedExtendedCard: true,
        additionalInterfaces: [{ url: 'https://agent.example.com/rest', transport: 'HTTP+JSON' }],
      }),
    ]) {
      signed.push(await signWithCli(key, unsigned));
    }
    const edited = signed.map((original) => ({ ...original, name: 'Another' }));

    expect(await verifyWithAllSdks(key, [...signed, ...edited])).toEqual(
      buildExpectedResults([...signed.map(() => true), ...edited.map(() => false)]),
    );
  });

  test.each(['ES384', 'ES512', 'EdDSA', 'RS256'])('verify with every SDK for %s', async (alg) => {
    const signer = await createTestKey({ alg });
    expect(
      await verifyWithAllSdks(signer, [await signWithCli(signer, buildCard('Plain'))]),
    ).toEqual(buildExpectedResults([true]));
  });
});
