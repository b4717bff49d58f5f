import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { useRollcall } from '../support/fixtures.js';
import { Child } from '../support/processes.js';
import { ADMIN_SECRET } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';
import { waitUntil } from '../support/wait.js';

const BLOCK_TIMEOUT_MS = 60_000;
const FAILURE_MARKER = '[command failed]';
const END_MARKER = '[end of block]';

/** Each `sh` block, and the `text` block after it, which is the end of its output. */
const blocks = readFileSync('docs/namespaces.md', 'utf8')
  .matchAll(/```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?/gs)
  .map(([, script = '', documentedOutput = '']) => ({ script, documentedOutput }))
  .toArray();

const rollcall = useRollcall();
const { directory } = useTemporaryDirectory();
let shell: Child;

beforeAll(() => {
  symlinkSync(resolve('bin/rollcall.js'), join(directory, 'rollcall'));
  // In a new process group, so that the sidecars can be killed after a failure.
  shell = new Child('setsid', ['bash'], {
    PATH: `${directory}:${process.env.PATH}`,
    ROLLCALL_URL: rollcall.url,
    ROLLCALL_ADMIN_SECRET: ADMIN_SECRET,
  });
  shell.process.stdin?.write(`cd '${directory}'; exec 2>&1; trap 'echo "${FAILURE_MARKER}"' ERR\n`);
});
afterAll(() => process.kill(-Number(shell.process.pid), 'SIGKILL') && shell.exited);

const countMatches = (text: string, pattern: string | RegExp) => text.split(pattern).length - 1;

/** Runs the next block, waits for the sidecars that it starts, and returns its output. */
async function runNextBlock(): Promise<string> {
  const { script, documentedOutput } = blocks.shift() as (typeof blocks)[number];
  shell.stdout = '';
  const localScript = script.replace('7453', String(rollcall.dnsPort));
  shell.process.stdin?.write(`${localScript}echo '${END_MARKER}'\n`);
  await waitUntil(() => {
    expect(shell.stdout).toContain(END_MARKER);
    expect(countMatches(shell.stdout, /^Registered /m)).toBe(countMatches(script, /^deploy /m));
  }, BLOCK_TIMEOUT_MS);
  const output = shell.stdout;
  expect({ output, failureCount: countMatches(output, FAILURE_MARKER) }).toEqual({
    output: expect.stringContaining(documentedOutput + END_MARKER),
    failureCount: countMatches(script, '# Fails'),
  });
  return output;
}

test('the guide goes from an empty registry to a canary and its rollback', async () => {
  expect(await runNextBlock()).toMatch(/^support-staging +support +staging +prod /m);
  expect(await runNextBlock()).toContain('Registered staging/invoicer');

  const adminOutput = await runNextBlock();
  expect(adminOutput.match(/^\w+(?= +invoicer +healthy)/gm)?.sort()).toEqual([
    'dev',
    'prod',
    'staging',
  ]);
  expect(adminOutput.match(/(?<=^\d+ \d+ )\d+/gm)?.sort()).toEqual(['8103', '8104']);

  const teamOutput = await runNextBlock();
  expect(teamOutput).toMatch(/^staging +invoicer .*:8102.*^prod +invoicer .*:810[34]/ms);
  expect(teamOutput).toMatch(/Cannot read namespace "dev".*Only the owner.*namespace "prod"/s);

  expect(await runNextBlock()).toContain('Registered prod/invoicer');
  expect(await runNextBlock()).toMatch(/^2\.0\.0 +10% +10%/m);
  expect(await runNextBlock()).toMatch(/:8105\S* .* draining/);

  const auditOutput = await runNextBlock();
  expect(auditOutput).toMatch(/billing-prod +lease\.released +prod +invoicer/);
  expect(auditOutput).not.toMatch(/billing-(dev|staging)/);
  const { instances, trafficSplit } = await rollcall.admin.getAgent('invoicer?namespace=prod');
  expect(trafficSplit).toBeUndefined();
  expect(instances).toMatchObject(Array(2).fill({ version: '1.0.0', status: 'healthy' }));

  await runNextBlock();
  expect(await rollcall.admin.listAgentIds('namespace=*&status=healthy')).toEqual([]);
  expect(blocks).toEqual([]);
}, 180_000);
