import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { getMedian } from './report.js';
import { LOAD_CORE } from './environment.js';

const WARM_UP_SECONDS = 2;
const RUN_SECONDS = 3;
const RUN_COUNT = 3;
const CONNECTION_COUNT = 32;

export interface HttpRequest {
  path: string;
  token?: string;
}

export interface Throughput {
  perSecond: number;
  p99Ms: number;
}

const SCRIPT = `
  local requests, next = {}, 0
  function init(args)
    for line in io.lines(args[1]) do
      local path, token = line:match("(%S+) ?(%S*)")
      requests[#requests + 1] = wrk.format("GET", path, token ~= "" and { Authorization = "Bearer " .. token } or {})
    end
  end
  function request()
    next = next % #requests + 1
    return requests[next]
  end
  function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000, failed)
  end`;

/**
 * Sends `requests` round-robin with wrk. Returns the median of `runCount` runs, and throws on any
 * failure.
 */
export async function runWrk(
  url: string,
  requests: HttpRequest[],
  { core = LOAD_CORE, runCount = RUN_COUNT, warmUpSeconds = WARM_UP_SECONDS } = {},
): Promise<Throughput> {
  const directory = await mkdtemp(join(tmpdir(), 'rollcall-wrk-'));
  const [script, requestFile] = [join(directory, 'cycle.lua'), join(directory, 'requests')];
  await writeFile(script, SCRIPT);
  await writeFile(
    requestFile,
    requests.map(({ path, token = '' }) => `${path} ${token}\n`).join(''),
  );

  const measureThroughput = async (seconds: number): Promise<Throughput> => {
    const options = [
      '-t1',
      `-c${CONNECTION_COUNT}`,
      `-d${seconds}s`,
      '--timeout=10s',
      '-s',
      script,
    ];
    const { stdout } = await promisify(execFile)('taskset', [
      '-c',
      core,
      'wrk',
      ...options,
      url,
      '--',
      requestFile,
    ]);
    const [perSecond = 0, p99Ms = 0, failureCount] = (/^result\t(.*)/m.exec(stdout)?.[1] ?? '')
      .split('\t')
      .map(Number);
    if (failureCount !== 0) throw new Error(`Requests failed:\n${stdout}`);
    return { perSecond, p99Ms };
  };
  try {
    if (warmUpSeconds > 0) await measureThroughput(warmUpSeconds);
    const runs: Throughput[] = [];
    while (runs.length < runCount) runs.push(await measureThroughput(RUN_SECONDS));
    return {
      perSecond: getMedian(runs.map((run) => run.perSecond)),
      p99Ms: getMedian(runs.map((run) => run.p99Ms)),
    };
  } finally {
    await rm(directory, { recursive: true });
  }
}
