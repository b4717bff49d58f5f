// Runs Schemathesis against a dedicated server. Arguments are forwarded, as in `--seed 1 -n 200`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Rollcall } from './rollcall.js';
import { seedRegistry, SAMPLE, type Sample } from './sample-registry.js';

const RUN_TIMEOUT_MS = 600_000;
const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
];
const OPTIONS = {
  checks: CHECKS.join(),
  phases: 'fuzzing',
  mode: 'all',
  seed: process.env.TEST_SEED ?? '7400',
  'max-examples': '20',
  'max-redirects': '0',
  'request-timeout': '20',
  'generation-database': 'none',
  'suppress-health-check': 'all',
  // The response is an unbounded event stream.
  'exclude-path': '/events',
};

/** Adds existing ids to the generated path parameters, which would otherwise always get 404. */
function buildConfiguration({ leaseId, instanceId }: Sample): string {
  const names = JSON.stringify([SAMPLE, 'awkward', 'gone', 'probed', leaseId]);
  return `
    hooks = ${JSON.stringify(resolve('test/support/schemathesis_hooks.py'))}
    warnings.display = ["unresolvable_reference", "unsupported_regex"]
    warnings.fail-on = true
    [dictionaries]
    names.values = ${names}
    instances.values = ["${instanceId}"]
    [parameters]
    "path.id" = { dictionary = "names", probability = 0.8 }
    "path.name" = { dictionary = "names", probability = 0.8 }
    "path.instanceId" = { dictionary = "instances", probability = 0.8 }
  `;
}

const directory = await mkdtemp(join(tmpdir(), 'rollcall-schemathesis-'));
const rollcall = await Rollcall.start({ ROLLCALL_RATE_LIMIT: '0' });
try {
  const sample = await seedRegistry(rollcall.admin);
  await rollcall.child.kill('SIGTERM');
  // Generated URLs name arbitrary hosts. With `none`, Rollcall neither resolves nor connects to them.
  rollcall.env.ROLLCALL_EGRESS_ALLOW = 'none';
  await rollcall.boot();

  await writeFile(join(directory, 'schemathesis.toml'), buildConfiguration(sample));
  const schemathesis = spawn(
    process.env.SCHEMATHESIS ?? 'schemathesis',
    [
      'run',
      `${rollcall.url}/openapi.json`,
      `--header=Authorization: Bearer ${rollcall.admin.token}`,
      ...Object.entries(OPTIONS).map(([name, value]) => `--${name}=${value}`),
      ...process.argv.slice(2),
    ],
    { cwd: directory, stdio: 'inherit', timeout: RUN_TIMEOUT_MS },
  );
  const [code] = (await once(schemathesis, 'exit')) as [number | null];
  const errors = rollcall.child.stdout
    .split('\n')
    .filter((line) => line.includes('"level":"error"'));
  for (const line of errors) console.error(line);
  process.exitCode = code === 0 && errors.length === 0 ? 0 : 1;
} finally {
  await rollcall.stop();
  await rm(directory, { recursive: true });
}
