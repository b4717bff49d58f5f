// Starts a temporary Rollcall server and several example agents. Run it with `npm run demo`.
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Rollcall } from 'a2a-rollcall/client';

const NODE = process.execPath;
const { ROLLCALL_HTTP_PORT = '7400', ROLLCALL_DNS_PORT = '7453' } = process.env;
const url = `http://127.0.0.1:${ROLLCALL_HTTP_PORT}`;
const dataDir = await mkdtemp(join(tmpdir(), 'rollcall-demo-'));

// Inherited ROLLCALL_ settings could register the demo agents with a production registry.
const inheritedVariables = Object.entries(process.env).filter(
  ([name]) => !/^(ROLLCALL_|DATABASE_URL$)/.test(name),
);
const env = {
  ...Object.fromEntries(inheritedVariables),
  ROLLCALL_HTTP_PORT,
  ROLLCALL_DNS_PORT,
  ROLLCALL_DATA_DIR: dataDir,
  ROLLCALL_ANONYMOUS_READS: 'internal',
  ROLLCALL_PROBE_INTERVAL: '2',
  ROLLCALL_LOG_LEVEL: 'error',
};

function startProcess(command: string, ...args: string[]): ChildProcess {
  return spawn(command, args, { env, stdio: ['ignore', 'ignore', 'inherit'] });
}

function isRunning({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode === null && signalCode === null;
}

async function stopProcess(child: ChildProcess): Promise<void> {
  if (isRunning(child) && child.kill()) await once(child, 'exit');
}

function isInstalled(module: string): boolean {
  const check = `from importlib.util import find_spec as f; assert f('a2a_rollcall') and f('${module}')`;
  return spawnSync('python3', ['-c', check]).status === 0;
}

function startAgents(): ChildProcess[] {
  const typescript = ['code-review-agent', 'code-review-agent', 'text-agents'];
  const python = { summary_agent: 'a2a', adk_agent: 'google.adk' };
  return [
    ...typescript.map((name) => startProcess(NODE, '--import', 'tsx', `examples/${name}.ts`)),
    ...Object.entries(python)
      .filter(([, module]) => isInstalled(module))
      .map(([name]) => startProcess('python3', `examples/python/${name}.py`)),
  ];
}

async function isReady(): Promise<boolean> {
  // A login with this data directory's secret rules out another server on the same port.
  const client = new Rollcall({ env });
  return client.token().then(
    () => true,
    () => false,
  );
}

// stdout is inherited, because the server prints its one-time sign-in link only to a terminal.
const server = spawn(NODE, ['bin/rollcall.js', 'serve'], {
  env,
  stdio: ['ignore', 'inherit', 'inherit'],
});
const shutdownRequested = new Promise((resolve) => {
  process.on('SIGINT', resolve).on('SIGTERM', resolve);
  server.on('exit', resolve);
});
console.log('Starting Rollcall…');
while (isRunning(server) && !(await isReady())) await sleep(250);

const agentProcesses = isRunning(server) ? startAgents() : [];
if (agentProcesses.length > 0) {
  console.log(`
Rollcall is at ${url}, and its agents are joining: watch them at ${url}/ui.
In another terminal, try:

  export ROLLCALL_URL=${url} ROLLCALL_DATA_DIR=${dataDir}
  npx rollcall list
  npx rollcall watch
  node --import tsx examples/orchestrator.ts code-review 'var a = eval(b)'
  dig @127.0.0.1 -p ${ROLLCALL_DNS_PORT} _a2a._tcp.code-review.agents.internal SRV
  kill -9 ${agentProcesses[0]?.pid}   # one of the two code reviewers

Press Ctrl-C to stop, and to delete the demo's data.`);
}

await shutdownRequested;
await Promise.all(agentProcesses.map(stopProcess));
await stopProcess(server);
await rm(dataDir, { recursive: true, force: true });
process.exitCode = server.exitCode ?? 0;
