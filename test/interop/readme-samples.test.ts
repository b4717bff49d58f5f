import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { buildCard } from '../support/cards.js';
import { buildTaskNotFoundResponse, useMocks, useRollcall } from '../support/fixtures.js';
import { Child } from '../support/processes.js';
import { waitUntil } from '../support/wait.js';

const rollcall = useRollcall();
const startMock = useMocks();
const [announceSample, findSample] = readSamples('ts');
const [pythonSample] = readSamples('python');
let projectDirectory: string;

function readSamples(language: string): string[] {
  const pattern = new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, 'gs');
  return [...readFileSync('README.md', 'utf8').matchAll(pattern)].map(([, code = '']) => code);
}

function writeSource(name: string, code: string): string {
  const path = join(projectDirectory, name);
  writeFileSync(path, code);
  return path;
}

const spawnClient = (command: string, path: string) =>
  new Child(command, [path], { ROLLCALL_URL: rollcall.url, ROLLCALL_TOKEN: rollcall.admin.token });

beforeAll(async () => {
  projectDirectory = await mkdtemp(join(tmpdir(), 'rollcall-samples-'));
  mkdirSync(join(projectDirectory, 'node_modules'));
  symlinkSync(
    resolve('clients/typescript'),
    join(projectDirectory, 'node_modules/a2a-rollcall-client'),
  );
  symlinkSync(resolve('node_modules/@types'), join(projectDirectory, 'node_modules/@types'));
});
afterAll(() => rm(projectDirectory, { recursive: true }));

test('the TypeScript samples compile under strict settings', async () => {
  const files = [
    writeSource('announce.mts', `declare const card: { name: string };\n${announceSample}`),
    writeSource('find.mts', findSample),
  ];
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
  };
  const config = writeSource('tsconfig.json', JSON.stringify({ compilerOptions, files }));
  const { code, stdout } = await new Child('npx', ['tsc', '-p', config]).result();
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
});

const AGENT_PROGRAMS = {
  TypeScript: (card: string) =>
    spawnClient(
      process.execPath,
      writeSource(
        'agent.mts',
        `const card = ${card};\n${announceSample}\nsetInterval(() => {}, 1000);`,
      ),
    ),
  Python: (card: string) => {
    const program = [
      'import uvicorn',
      'from starlette.applications import Starlette',
      `app, card = Starlette(), ${card}`,
      pythonSample,
      'uvicorn.run(app, port=0)',
    ];
    return spawnClient(
      process.env.TEST_CLIENTS_PYTHON,
      writeSource('agent.py', program.join('\n')),
    );
  },
};

test.each(Object.entries(AGENT_PROGRAMS))(
  'the orchestrator finds the %s agent',
  async (name, spawnAgent) => {
    const { url } = await startMock(buildTaskNotFoundResponse);
    const agent = spawnAgent(JSON.stringify(buildCard(name, { url, skills: ['code-review'] })));
    const orchestratorPath = writeSource('find.mts', findSample);
    try {
      await waitUntil(async () => {
        const { stdout } = await spawnClient(process.execPath, orchestratorPath).result();
        expect(stdout).toBe(`${url}/\n`);
      });
    } finally {
      await agent.kill('SIGTERM');
    }
  },
);
