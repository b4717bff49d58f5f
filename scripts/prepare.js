import { execSync } from 'node:child_process';
import { rmSync } from 'node:fs';

// The first `npx rollcall` in a clone also runs this script, and a build would then delete the
// running server's files.
if (process.env.npm_command !== 'exec') {
  rmSync('dist', { recursive: true, force: true });
  execSync('npm run build', { stdio: 'inherit' });
}
