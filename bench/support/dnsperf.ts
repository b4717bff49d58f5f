import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { getMedian } from './report.js';

const WARM_UP_SECONDS = 1;
const RUN_SECONDS = 1.5;
const RUN_COUNT = 3;
const QUERIES_IN_FLIGHT = 64;
const MAX_LOSS_RATIO = 0.001;

/**
 * Queries SRV for `names` round-robin, over UDP with EDNS. Returns the median rate of `RUN_COUNT`
 * runs.
 */
export async function runDnsperf(
  port: number,
  names: string[],
  expectedCode: string,
): Promise<number> {
  const directory = await mkdtemp(join(tmpdir(), 'rollcall-dnsperf-'));
  const queryFile = join(directory, 'queries');
  await writeFile(queryFile, names.map((name) => `${name} SRV\n`).join(''));

  const measureRate = async (seconds: number): Promise<number> => {
    const options = `-s 127.0.0.1 -p ${port} -e -t 1 -q ${QUERIES_IN_FLIGHT} -l ${seconds}`;
    const { stdout } = await promisify(execFile)('dnsperf', [
      ...options.split(' '),
      '-d',
      queryFile,
    ]);
    const parseStatistic = (label: string): number =>
      Number(new RegExp(`${label}:?\\s+([\\d.]+)`).exec(stdout)?.[1]);
    const isValidRun =
      parseStatistic(expectedCode) === parseStatistic('Queries completed') &&
      parseStatistic('Queries lost') <= parseStatistic('Queries sent') * MAX_LOSS_RATIO;
    if (!isValidRun)
      throw new Error(`Queries were lost, or not answered ${expectedCode}:\n${stdout}`);
    return parseStatistic('Queries per second');
  };
  try {
    await measureRate(WARM_UP_SECONDS);
    const runs: number[] = [];
    while (runs.length < RUN_COUNT) runs.push(await measureRate(RUN_SECONDS));
    return getMedian(runs);
  } finally {
    await rm(directory, { recursive: true });
  }
}
