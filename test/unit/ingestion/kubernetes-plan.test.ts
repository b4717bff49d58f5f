import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { deriveLeaseId, isDiscoveredLease } from '../../../src/ingestion/kubernetes/lease-id.js';
import { getInstanceEndpoint } from '../../../src/ingestion/kubernetes/service-plan.js';
import { buildCard } from '../../support/cards.js';
import { buildPlan, buildSlice, type PlanInput } from '../../support/kubernetes/plans.js';

const listCardUrls = (input: PlanInput) => buildPlan(input).targets.map(({ cardUrl }) => cardUrl);

describe('ports', () => {
  const ports = [
    { name: 'metrics', port: 90, targetPort: 9090 },
    { name: 'http', port: 80, targetPort: 'web' },
    { name: 'https-api', port: 8443 },
    { name: 'secure', port: 444, appProtocol: 'https' },
    { name: 'a2a', port: 53, protocol: 'UDP' },
  ];
  const slicePorts = ports.map(({ name }, index) => ({ name, port: 1000 + index }));

  test.each([
    [undefined, 'http://10.0.0.1:1001/'],
    ['metrics', 'http://10.0.0.1:1000/'],
    ['90', 'http://10.0.0.1:1000/'],
    ['9090', 'http://10.0.0.1:1000/'],
    ['web', 'http://10.0.0.1:1001/'],
    ['https-api', 'https://10.0.0.1:1002/'],
    ['secure', 'https://10.0.0.1:1003/'],
  ])('rollcall/port %s selects %s', (reference, expectedUrl) => {
    const annotations = reference ? { 'rollcall/port': reference } : {};
    const slices = [buildSlice(['10.0.0.1'], { ports: slicePorts })];
    expect(listCardUrls({ annotations, spec: { ports }, slices })).toEqual([expectedUrl]);
  });

  test('a pod without the named port is reported, and the others are listed', () => {
    const slices = [buildSlice(['10.0.0.1']), buildSlice(['10.0.0.2'], { ports: null })];
    expect(buildPlan({ slices })).toMatchObject({
      targets: [{ cardUrl: 'http://10.0.0.1:8080/' }],
      error: 'The endpoint 10.0.0.2 lacks the port "http".',
    });
  });
});

test.each([
  [undefined, 1],
  [{ ready: true, serving: true, terminating: false }, 1],
  [{ ready: false }, 0],
  [{ ready: false, serving: true, terminating: true }, 0],
  // These two occur with `publishNotReadyAddresses`.
  [{ ready: true, serving: false }, 0],
  [{ ready: true, serving: true, terminating: true }, 0],
])('the conditions %j give %d instances', (conditions, expectedCount) => {
  const slices = [buildSlice([], { endpoints: [{ addresses: ['10.0.0.1'], conditions }] })];
  expect(listCardUrls({ slices })).toHaveLength(expectedCount);
});

const IPV4_SLICE = buildSlice(['10.0.0.1']);
const IPV6_SLICE = buildSlice(['fd00::1'], { addressType: 'IPv6' });

test.each<[string, PlanInput, string[]]>([
  ['dual-stack', { slices: [IPV6_SLICE, IPV4_SLICE] }, ['http://10.0.0.1:8080/']],
  [
    'dual-stack with IPv6 first',
    { spec: { ipFamilies: ['IPv6', 'IPv4'] }, slices: [IPV4_SLICE, IPV6_SLICE] },
    ['http://[fd00::1]:8080/'],
  ],
  ['an empty primary slice', { slices: [buildSlice([], { endpoints: null }), IPV6_SLICE] }, []],
  ['a pod in two slices', { slices: [IPV4_SLICE, IPV4_SLICE] }, ['http://10.0.0.1:8080/']],
  ['an FQDN slice', { slices: [buildSlice(['example.com'], { addressType: 'FQDN' })] }, []],
  [
    'a card path',
    { annotations: { 'rollcall/card-path': '/card.json?v=1' } },
    ['http://10.0.0.1:8080/card.json?v=1'],
  ],
  [
    'the Service as the endpoint',
    {
      annotations: { 'rollcall/endpoint': 'service' },
      slices: [buildSlice(['10.0.0.1', '10.0.0.2'])],
    },
    ['http://till.retail.svc.cluster.test:80/'],
  ],
  [
    'the Service as the endpoint, with no ready pod',
    { annotations: { 'rollcall/endpoint': 'service' }, slices: [] },
    [],
  ],
])('the card URLs for %s', (_, input, expectedUrls) => {
  expect(listCardUrls(input)).toEqual(expectedUrls);
});

test.each<[PlanInput, string]>([
  [{}, 'till'],
  [{ annotations: { 'rollcall/id': 'checkout' } }, 'checkout'],
  [{ annotations: { 'rollcall/namespace': 'prod' } }, 'till'],
  [{ namespaceLabels: { 'rollcall/namespace': 'prod' } }, 'prod/till'],
  [{ namespaceLabels: { 'rollcall/namespace': 'default' } }, 'till'],
])('%j has the key %s', (input, agentKey) => {
  expect(buildPlan(input).targets).toMatchObject([{ agentKey, owner: 'k8s/retail' }]);
});

test.each<[PlanInput, string]>([
  [{ annotations: { 'rollcall/id': 'prod/till' } }, 'must be one DNS label'],
  [{ annotations: { 'rollcall/id': 'hosts' } }, 'is reserved'],
  [{ annotations: { 'rollcall/visiblity': 'public' } }, 'Unknown annotation "rollcall/visiblity"'],
  [{ annotations: { 'rollcall/visibility': 'private' } }, 'one of public, internal, restricted'],
  [{ annotations: { 'rollcall/card-path': '@example.com/' } }, '"rollcall/card-path"'],
  [{ annotations: { 'rollcall/card-path': '//example.com/' } }, '"rollcall/card-path"'],
  [{ annotations: { 'rollcall/endpoint': 'http://example.com' } }, '"pods" or "service"'],
  [{ annotations: { 'rollcall/capabilities': 'x'.repeat(5000) } }, '"rollcall/capabilities"'],
  [
    { annotations: { 'rollcall/port': '81' } },
    'no TCP port "81". Set "rollcall/port" to one of http.',
  ],
  [
    {
      spec: {
        ports: [
          { name: 'a', port: 1 },
          { name: 'b', port: 2 },
        ],
      },
    },
    'to one of a, b.',
  ],
  [{ spec: { ports: undefined } }, 'no TCP port'],
  [{ spec: { type: 'ExternalName' } }, 'ExternalName'],
  [{ namespaceLabels: { 'rollcall/namespace': 'Prod_1' } }, 'is not a DNS label'],
])('invalid input %# has no targets, and an error', (input, expectedText) => {
  expect(buildPlan(input)).toMatchObject({
    targets: [],
    error: expect.stringContaining(expectedText),
  });
});

test("no annotation changes a target's owner, namespace or host", async () => {
  const names = ['id', 'port', 'card-path', 'capabilities', 'namespace'];
  const anyValue = fc.string({ unit: fc.constantFrom(...'/\\@:.#?a8 \t'.split('')) });
  const anyAnnotations = fc.dictionary(
    fc.constantFrom(...names.map((name) => `rollcall/${name}`)),
    fc.oneof(
      anyValue,
      anyValue.map((value) => `/${value}`),
    ),
    { maxKeys: 2 },
  );
  await fc.assert(
    fc.property(anyAnnotations, (annotations) => {
      for (const { owner, agentKey, cardUrl } of buildPlan({ annotations }).targets)
        expect([owner, agentKey.includes('/'), new URL(cardUrl).host]).toEqual([
          'k8s/retail',
          false,
          '10.0.0.1:8080',
        ]);
    }),
  );
});

test('a new pod at a reused address has another lease id', () => {
  const getLeaseId = (uid: string) => {
    const endpoints = [{ addresses: ['10.0.0.1'], targetRef: { name: 'till-0', uid } }];
    return buildPlan({ slices: [buildSlice([], { endpoints })] }).targets[0]?.leaseId;
  };
  expect(getLeaseId('a')).toBe(getLeaseId('a'));
  expect(getLeaseId('a')).not.toBe(getLeaseId('b'));
});

test('only a derived lease id is discovered', () => {
  expect(isDiscoveredLease({ id: deriveLeaseId(['a']) })).toBe(true);
  expect(isDiscoveredLease({ id: `6b387300${randomUUID().slice(8)}` })).toBe(false);
});

test.each([
  ['https://agents.example.com/a2a?tenant=a', 'JSONRPC', 'http://10.0.0.1:8080/a2a?tenant=a'],
  ['http://0.0.0.0:9999/', 'JSONRPC', 'http://10.0.0.1:8080/'],
  ['/rest', 'HTTP+JSON', 'http://10.0.0.1:8080/rest'],
  ['till.retail.svc:50051', 'GRPC', '10.0.0.1:50051'],
  ['https://till.retail.svc:50051', 'GRPC', 'https://10.0.0.1:50051'],
])('a pod whose card declares %s (%s) is at %s', (url, protocolBinding, expectedEndpoint) => {
  const supportedInterfaces = [{ url, protocolBinding, protocolVersion: '1.0' }];
  const card = readStoredCard(JSON.stringify(buildCard('Till', { supportedInterfaces })));
  const cardUrl = new URL('http://10.0.0.1:8080/.well-known/agent-card.json');
  expect(getInstanceEndpoint(card, cardUrl)).toBe(expectedEndpoint);
});

test("the name of a headless Service resolves to its pods, so it has the pods' port", () => {
  const annotations = { 'rollcall/endpoint': 'service' };
  expect(buildPlan({ annotations, spec: { clusterIP: 'None' } }).targets).toMatchObject([
    { cardUrl: 'http://till.retail.svc.cluster.test:8080/' },
  ]);
});
