import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';

const prisma = createRequire(import.meta.url).resolve('prisma/build/index.js');

execFileSync(process.execPath, [prisma, 'generate', '--no-hints'], {
  stdio: 'inherit',
  env: {
    ...process.env,
    CHECKPOINT_DISABLE: '1',
    // `generate` never runs the schema engine, but downloads it unless this names an existing file.
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
  },
});
