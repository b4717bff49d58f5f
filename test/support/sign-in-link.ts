import { waitUntil } from './wait.js';
import type { Rollcall } from './rollcall.js';

/** Sets `process.stdout.isTTY` in the server process. */
export const TTY_ENV = {
  NODE_OPTIONS: '--import=data:text/javascript,process.stdout.isTTY=true',
};

export async function waitForSignInLink({ child }: Rollcall): Promise<string> {
  await waitUntil(() => expect(child.stdout).toMatch(/#code=\S+\n/));
  return /http\S+#code=\S+/.exec(child.stdout)?.[0] ?? '';
}
