import 'reflect-metadata';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { Notifier } from '../../../src/dns/server/notifier.js';
import { readQuery, type Query } from '../../../src/dns/wire/query.js';
import { DnsResponse } from '../../../src/dns/wire/response.js';
import type { ResponseCode } from '../../../src/dns/wire/codes.js';
import type { Apex } from '../../../src/dns/zone/apex.js';
import { Settings } from '../../../src/platform/config/settings.js';
import type { Scheduler } from '../../../src/platform/scheduler/scheduler.js';
import type { Logger } from '../../../src/platform/telemetry/logger.js';

const KEY = `hmac-sha256:first:${Buffer.alloc(32, 'a').toString('base64')}`;
let secondary: Socket;

/** The secondary responds with `code`, after `editQuery` is applied to the NOTIFY that it parsed. */
async function createNotifier(
  code: ResponseCode,
  env: Record<string, string> = {},
  editQuery = (query: Query): Query => query,
) {
  secondary = createSocket('udp4');
  await once(secondary.bind(0, '127.0.0.1'), 'listening');
  const settings = new Settings({
    ROLLCALL_DNS_NOTIFY: `127.0.0.1:${secondary.address().port}`,
    ...env,
  });
  const queries: Query[] = [];
  secondary.on('message', (packet, { port, address }) => {
    const query = readQuery(packet, settings.dns.tsigKeys) as Query;
    queries.push(query);
    secondary.send(new DnsResponse(editQuery(query), 'udp', code).toBuffer(), port, address);
  });

  const jobs: (() => unknown)[] = [];
  const scheduler = {
    signal: new AbortController().signal,
    repeat: (_name: string, _intervalMs: number, job: () => unknown) => jobs.push(job),
  } as unknown as Scheduler;
  const warnings: string[] = [];
  const logger = { warn: (_: object, message: string) => warnings.push(message) };
  const apex = { serial: 1 };
  const notifier = new Notifier(settings, scheduler, apex as Apex, logger as unknown as Logger);
  const runIntervals = async (count: number) => {
    for (let index = 0; index < count; index++) for (const job of jobs) await job();
  };
  return { notifier, apex, queries, warnings, runIntervals };
}

afterEach(() => secondary.close());

test.each(['NOTIMP', 'REFUSED', 'NOTAUTH'] as const)(
  'a response of %s ends the retries for a serial, and is logged once',
  async (code) => {
    const { apex, queries, warnings, runIntervals } = await createNotifier(code);
    await runIntervals(135);
    expect(queries).toHaveLength(1);
    apex.serial++;
    await runIntervals(135);
    expect(queries).toHaveLength(2);
    expect(warnings).toEqual([expect.stringContaining(`the response code is ${code}`)]);
  },
);

test('a NOTIFY is signed, and a signed response acknowledges it', async () => {
  const { queries, warnings, runIntervals } = await createNotifier('NOERROR', {
    ROLLCALL_DNS_TSIG_KEYS: KEY,
  });
  await runIntervals(10);
  expect(queries).toMatchObject([{ signer: { error: undefined } }]);
  expect(warnings).toEqual([]);
});

test('without a valid response, a NOTIFY is retried 5 times, at growing intervals', async () => {
  const { queries, warnings, runIntervals } = await createNotifier(
    'NOERROR',
    { ROLLCALL_DNS_TSIG_KEYS: KEY },
    (query) => ({ ...query, signer: undefined }),
  );
  await runIntervals(10);
  expect(queries).toHaveLength(4);
  await runIntervals(125);
  expect(queries).toHaveLength(6);
  expect(warnings).toEqual([expect.stringContaining('no valid signature of "first"')]);
});
