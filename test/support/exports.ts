import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { assertSuccess, type Api } from './api.js';
import { runCli } from './command-host.js';
import type { Variables } from './processes.js';
import { SAMPLE } from './sample-registry.js';

/** Paths whose responses show stored user data and do not depend on the current time. */
const STABLE_PATHS = [
  '/agents?status=healthy&capability=review',
  '/agents?status=offline',
  '/agents?capability=declared',
  '/agents?capability=namespaced&namespace=*',
  '/namespaces',
  `/agents/${SAMPLE}/revisions`,
  '/clients',
  '/credentials',
  '/rules',
  '/signers',
];

/** Runs a `rollcall` command and returns its stderr. Throws on a non-zero exit code. */
export async function runCliCommand(args: string[], env: Variables): Promise<string> {
  const { code, stderr } = await runCli(args, env);
  if (code !== 0) throw new Error(stderr);
  return stderr;
}

/** Returns the header of the export at `path`, and each table's rows, sorted. */
export function unpackExport(path: string) {
  const [headerLine = '', ...lines] = gunzipSync(readFileSync(path)).toString().split('\n');
  const header = JSON.parse(headerLine) as { tables: { name: string; rows: number }[] };
  const rows = header.tables.map(
    ({ name, rows }) => [name, lines.splice(0, rows).toSorted()] as const,
  );
  return { header, rows: Object.fromEntries(rows) };
}

/** Returns the responses of a server with the sample data, by path. Cards stay unparsed. */
export async function fetchStableResponses(admin: Api): Promise<Record<string, unknown>> {
  const fetchText = async (path: string) => {
    const response = await admin.get(path);
    assertSuccess(response);
    return response.text;
  };
  const responses: Record<string, unknown> = {};
  for (const path of STABLE_PATHS) {
    responses[path] = JSON.parse((await fetchText(path)).replaceAll(admin.url, ''));
  }
  for (const path of [`/agents/${SAMPLE}/card`, '/agents/awkward/card']) {
    responses[path] = await fetchText(path);
  }
  return responses;
}
