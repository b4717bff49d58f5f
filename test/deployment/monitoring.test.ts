import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { runCommand } from '../support/commands.js';
import { Rollcall } from '../support/rollcall.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const readText = (path: string) => readFileSync(path, 'utf8');
const { spec } = parse(readText('k8s/components/prometheus/alerts.yaml'));
const rules: { alert: string; expr: string }[] = spec.groups[0].rules;
const { panels } = JSON.parse(readText('k8s/components/prometheus/rollcall-dashboard.json'));
const queries: string[] = panels.flatMap(({ targets }: { targets: { expr: string }[] }) =>
  targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '1m')),
);

const REQUEST_DURATION_METRIC = 'rollcall_http_request_duration_seconds';
const UP_SERIES = 'up{job="rollcall", instance="a"}';

/**
 * Input series for each alert, with one sample per minute: just below its threshold, then just
 * above.
 */
const CASES: Record<string, Record<string, [inactive: string, firing: string]>> = {
  RollcallDown: { [UP_SERIES]: ['1x30', '1x20'] },
  RollcallReplicaDown: { [UP_SERIES]: ['1x27 0x2', '1x20 0x9'] },
  RollcallStale: { rollcall_follower_lag_seconds: ['0x29 60', '0x27 60+60x2'] },
  RollcallRequestErrors: {
    [`${REQUEST_DURATION_METRIC}_count{route="GET /agents", status="200"}`]: [
      '0+1000x30',
      '0+1000x30',
    ],
    [`${REQUEST_DURATION_METRIC}_count{route="GET /readyz", status="503"}`]: ['0+100x30', '0x30'],
    [`${REQUEST_DURATION_METRIC}_count{route="GET /healthz", status="200"}`]: ['0x30', '0+9000x30'],
    [`${REQUEST_DURATION_METRIC}_count{route="POST /agents", status="503"}`]: ['0+5x30', '0+20x30'],
  },
  RollcallSlowDiscovery: {
    [`${REQUEST_DURATION_METRIC}_bucket{route="GET /agents", le="0.1"}`]: ['0+995x30', '0+980x30'],
    [`${REQUEST_DURATION_METRIC}_bucket{route="GET /agents", le="0.5"}`]: [
      '0+1000x30',
      '0+1000x30',
    ],
    [`${REQUEST_DURATION_METRIC}_bucket{route="GET /agents", le="+Inf"}`]: [
      '0+1000x30',
      '0+1000x30',
    ],
  },
  RollcallDnsFailures: {
    'rollcall_dns_queries_total{code="NXDOMAIN"}': ['0+1000x30', '0+1000x30'],
    'rollcall_dns_queries_total{code="SERVFAIL"}': ['0+5x30', '0+20x30'],
  },
  // 10 and then 11, spread over two replicas and two kinds.
  RollcallAuthFailures: {
    'rollcall_auth_failures_total{instance="a", kind="token"}': ['50x27 55x2', '50x27 55x2'],
    'rollcall_auth_failures_total{instance="b", kind="secret"}': ['0x27 5x2', '0x27 6x2'],
  },
  RollcallRateLimiting: {
    rollcall_http_rate_limited_total: ['0+30x30', '0+30x30'],
    'rollcall_dns_rate_limited_total{action="dropped"}': ['0+30x30', '0+90x30'],
  },
  RollcallCapacityLow: {
    rollcall_agent_memory_bytes: ['79x30', '81x30'],
    rollcall_agent_memory_limit_bytes: ['100x30', '100x30'],
    'rollcall_agents{status="healthy", trust="unsigned"}': ['79x30', '79x30'],
    rollcall_agents_limit: ['100x30', '100x30'],
  },
  RollcallOwnerShareLow: {
    'rollcall_owner_share_usage_ratio{limit="memory"}': ['0.79x30', '0.81x30'],
  },
  RollcallProbesLate: { rollcall_probe_lag_seconds: ['4x30', '6x30'] },
  RollcallProbesUnanswered: { rollcall_probe_braking: ['1 0x29', '0x27 1 0 0'] },
  RollcallWebhookBehind: {
    'rollcall_webhook_backlog{webhook="a"}': ['3x30', '3x30'],
    'rollcall_webhook_consecutive_failures{webhook="a"}': ['0x25 1+1x4', '1+1x30'],
  },
  RollcallCapabilityUnavailable: {
    'rollcall_capability_healthy_providers{capability="a", instance="a"}': ['0x30', '0x30'],
    'rollcall_capability_healthy_providers{capability="a", instance="b"}': ['1x30', '0x30'],
  },
};

const NAMESPACE_CASE: Record<string, [string, string]> = {
  'rollcall_capability_healthy_providers{capability="a"}': ['0x30', '0x30'],
  'rollcall_namespace_healthy_providers{agent_namespace="default", capability="a"}': [
    '0x30',
    '0x30',
  ],
  'rollcall_namespace_healthy_providers{agent_namespace="dev", capability="a"}': ['1x30', '1x30'],
  'rollcall_namespace_healthy_providers{agent_namespace="prod", capability="a"}': [
    '1x30',
    '1x10 0x19',
  ],
};

const temporaryDirectory = useTemporaryDirectory();
const ruleFile = temporaryDirectory.write('rules.json', spec);
let exposition: string;

beforeAll(async () => {
  const rollcall = await Rollcall.start({ ROLLCALL_METRICS_CAPABILITIES: 'code-review' });
  exposition = (await rollcall.anonymous.get('/metrics').finally(() => rollcall.stop())).text;
});

test('promtool accepts what /metrics serves', async () => {
  expect(await runCommand(['promtool', 'check', 'metrics'], { input: exposition })).toBe('');
});

async function testAlert(alert: string, inputs = CASES[alert] ?? {}) {
  const tests = [0, 1].map((firing) => ({
    interval: '1m',
    input_series: Object.entries(inputs).map(([series, values]) => ({
      series,
      values: values[firing],
    })),
    promql_expr_test: [
      {
        expr: `count(ALERTS{alertname="${alert}", alertstate="firing"}) or vector(0)`,
        eval_time: '30m',
        exp_samples: [{ labels: '{}', value: firing }],
      },
    ],
  }));
  const file = temporaryDirectory.write('test.json', { rule_files: [ruleFile], tests });
  return runCommand(['promtool', 'test', 'rules', file]);
}

test.each(rules)('$alert fires at its threshold, and not before', async ({ alert }) => {
  expect(await testAlert(alert)).toContain('SUCCESS');
});

test('a provider in one namespace does not hide that another lost its last one', async () => {
  expect(await testAlert('RollcallCapabilityUnavailable', NAMESPACE_CASE)).toContain('SUCCESS');
});

test("the dashboard's queries are valid PromQL", async () => {
  const records = queries.map((expr, index) => ({ record: `panel:query${index}`, expr }));
  const file = temporaryDirectory.write('panels.json', {
    groups: [{ name: 'panels', rules: records }],
  });
  expect(await runCommand(['promtool', 'check', 'rules', file])).toContain(
    `${queries.length} rules`,
  );
});

test('alerts and panels use metrics that exist, and the docs cover each metric and alert', () => {
  const exposedNames = [...exposition.matchAll(/^# TYPE (\w+)/gm)].map(([, name = '']) => name);
  const referencedNames = [...queries, ...rules.map(({ expr }) => expr)]
    .flatMap((query) => query.match(/\b(rollcall|process|nodejs)_\w+/g) ?? [])
    .map((name) => name.replace(/_(bucket|count)$/, ''));
  expect(referencedNames.filter((name) => !exposedNames.includes(name))).toEqual([]);

  const rows = readText('docs/operations.md').match(/(?<=^\| `)[Rr]ollcall\w+/gm);
  const rollcallNames = exposedNames.filter((name) => name.startsWith('rollcall_'));
  expect(rows?.sort()).toEqual([...rollcallNames, ...rules.map(({ alert }) => alert)].sort());
});
