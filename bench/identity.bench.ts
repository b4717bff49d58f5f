import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { parseIdentityFile } from '../src/auth/external/identity-file.js';
import { Api } from '../test/support/api.js';
import { MockIssuer } from '../test/support/issuer.js';
import { getCapabilityName, registerFleet } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { withEnvironment, type BenchEnvironment } from './support/environment.js';
import { runWrk } from './support/wrk.js';

const GRANT_COUNT = 1000;
const GROUPS_PER_TOKEN = 200;
const UNCACHED_TOKEN_COUNT = 300;
const PATH = `/agents?capability=${getCapabilityName(0)}&status=healthy`;

export async function run(): Promise<void> {
  const issuer = new MockIssuer();
  await issuer.start();
  const directory = await mkdtemp(join(tmpdir(), 'rollcall-bench-'));
  const file = join(directory, 'identity.yaml');
  const grants = Array.from({ length: GRANT_COUNT }, (_, index) => ({
    when: { groups: `team-${index}` },
    scopes: ['agents:read'],
  }));
  const yaml = stringify({
    issuers: [{ name: 'corp', issuer: issuer.url, audience: 'rollcall', grants }],
  });
  try {
    await writeFile(file, yaml);
    for (const phase of ['at boot', 'again']) {
      const start = performance.now();
      parseIdentityFile(Buffer.from(yaml), file);
      printResult(
        `Reading an identity file with ${GRANT_COUNT} grants, ${phase}`,
        performance.now() - start,
        'ms',
      );
    }
    await withEnvironment((environment) => measureLookups(environment, issuer), {
      ROLLCALL_IDENTITY_FILE: file,
    });
  } finally {
    issuer.stop();
    await rm(directory, { recursive: true });
  }
}

async function measureLookups(
  { rollcall: { admin, url } }: BenchEnvironment,
  issuer: MockIssuer,
): Promise<void> {
  await registerFleet(admin, 1000);
  const tokens = { 'built-in': admin.token, external: await issuer.sign({ groups: ['team-0'] }) };
  for (const [kind, token] of Object.entries(tokens)) {
    const { perSecond } = await runWrk(url, [{ path: PATH, token }]);
    printResult(`Lookup with a cached ${kind} token`, perSecond, 'per second');
  }

  for (const length of [1, GROUPS_PER_TOKEN]) {
    const groups = Array.from({ length }, (_, index) => `team-${index}`);
    const durationsMs: number[] = [];
    while (durationsMs.length < UNCACHED_TOKEN_COUNT) {
      const api = new Api(url, await issuer.sign({ groups, sub: `user-${durationsMs.length}` }));
      const start = performance.now();
      assert.equal((await api.get(PATH)).status, 200);
      durationsMs.push(performance.now() - start);
    }
    printResult(
      `Lookup with a new external token of ${length} group(s)`,
      getMedian(durationsMs),
      'ms',
    );
  }
}
