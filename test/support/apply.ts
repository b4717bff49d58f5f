import { stringify } from 'yaml';
import { runCli } from './command-host.js';
import type { Rollcall } from './rollcall.js';
import { useTemporaryDirectory } from './temporary-directory.js';

export interface ApplyRun {
  code: number | null;
  /** `<id> <outcome>` for each result. */
  outcomes: string[];
  results: { id?: string; outcome: string; error?: string; changes?: string[] }[];
}

type Apply = (content: object | string, flags?: string, token?: string) => Promise<ApplyRun>;

/** Returns a function that applies `content` as a YAML file, as the admin unless it has a `token`. */
export function useApply(rollcall: Rollcall): Apply {
  const { write } = useTemporaryDirectory();
  return async (content, flags = '', token) => {
    const path = write('items.yaml', typeof content === 'string' ? content : stringify(content));
    const args = `apply --json --probe none ${flags} -f`.split(/ +/);
    const env = { ...rollcall.env, ...(token && { ROLLCALL_TOKEN: token }) };
    const { code, stdout, stderr } = await runCli([...args, path], env);
    if (!stdout) throw new Error(`rollcall apply exited with ${code}: ${stderr}`);
    const results = JSON.parse(stdout) as ApplyRun['results'];
    return { code, results, outcomes: results.map(({ id, outcome }) => `${id} ${outcome}`) };
  };
}
