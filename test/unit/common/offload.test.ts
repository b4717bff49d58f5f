import { globSync, readFileSync } from 'node:fs';

test('the offload worker lists exactly the functions that are offloaded', () => {
  const source = globSync('src/**/*.ts')
    .map((file) => readFileSync(file, 'utf8'))
    .join('\n');
  const offloadedNames = [...source.matchAll(/= withOffload\(\s*(\w+)/g)].map(([, name]) => name);
  const [, workerList = ''] = /const OFFLOADED_FUNCTIONS\b.* = \[([^\]]+)/.exec(source) ?? [];
  expect(new Set(workerList.match(/\w+/g))).toEqual(new Set(offloadedNames));
  expect(offloadedNames).toContain('verifyCard');
});
