import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildCard } from './cards.js';
import { createCertificateAuthority, LOOPBACK_NAMES, type KeyPair } from './certificates.js';
import { Rollcall } from './rollcall.js';

const CARD = '.well-known/agent-card.json';
const WILDCARD_URL = 'http://0.0.0.0:9000/';
const RUNTIME = '/runtimes/arn%3Aaws%3Aruntime%2Fbilling/invocations';

/** Paths include the query. `{host}` is the host and port of the agent's server. */
interface EndpointCase {
  title: string;
  /** The path that the user gives. */
  path: string;
  /** The path of the agent's card, and the URL that the card declares. */
  card: [path: string, declaredUrl: string];
  expectedPath: string;
  /** The path of a card that belongs to another agent or deployment. */
  decoyPath?: string;
  /** Members that replace those of the agent's card. */
  members?: object;
  /** The path of a JSON document that has a `name`, but is not a card. */
  statusPagePath?: string;
  redirect?: [from: string, to: string];
  usesTls?: true;
  /** The server closes the connection instead of responding with 404. */
  closesConnections?: true;
}

const ENDPOINT_CASES: EndpointCase[] = [
  { title: 'a wildcard address', path: '', card: [`/${CARD}`, WILDCARD_URL], expectedPath: '/' },
  {
    title: "a load balancer's path prefix",
    path: '/billing/',
    card: [`/billing/${CARD}`, WILDCARD_URL],
    decoyPath: `/${CARD}`,
    expectedPath: '/billing/',
  },
  {
    title: 'a prefix of which the card declares a part',
    path: '/team/a2a/billing',
    card: [`/team/a2a/billing/${CARD}`, 'http://localhost:8001/a2a/billing'],
    expectedPath: '/team/a2a/billing',
  },
  {
    title: 'an https card that declares http',
    path: '',
    card: [`/${CARD}`, 'http://{host}/a2a'],
    usesTls: true,
    expectedPath: '/a2a',
  },
  {
    title: 'a query that selects the deployment, under an encoded path',
    path: `${RUNTIME}?qualifier=prod&key=secret`,
    card: [`${RUNTIME}/${CARD}?qualifier=prod&key=secret`, WILDCARD_URL],
    decoyPath: `${RUNTIME}/${CARD}`,
    expectedPath: `${RUNTIME}/?qualifier=prod`,
  },
  {
    title: 'a card that is only at v1/card',
    path: '/engines/1/a2a',
    card: ['/engines/1/a2a/v1/card', 'http://localhost:9999/'],
    decoyPath: '/engines/1/a2a',
    expectedPath: '/engines/1/a2a/',
  },
  {
    title: 'the URL of v1/card, with no URL in the card',
    path: '/engines/1/a2a/v1/card',
    card: ['/engines/1/a2a/v1/card', ''],
    expectedPath: '/engines/1/a2a/',
  },
  {
    title: 'a card that is selected by assistant_id',
    path: `/${CARD}?assistant_id=7`,
    card: [`/${CARD}?assistant_id=7`, 'http://localhost:2024/a2a/7'],
    expectedPath: '/a2a/7',
  },
  {
    title: 'a 307 to the path with a trailing slash',
    path: '/billing',
    redirect: ['/billing', '/billing/'],
    card: ['/billing/', WILDCARD_URL],
    expectedPath: '/billing/',
  },
  {
    title: 'an endpoint whose card is at the origin',
    path: '/a2a',
    card: ['/.well-known/agent.json', '/a2a'],
    decoyPath: `/${CARD}`,
    closesConnections: true,
    expectedPath: '/a2a',
  },
  {
    title: 'a status page at the endpoint, and a snake_case card that lists WebSocket first',
    path: '/a2a',
    card: [`/${CARD}`, ''],
    members: {
      supportedInterfaces: undefined,
      supported_interfaces: [
        { url: 'wss://agent.example.com/ws', protocol_binding: 'WS', protocol_version: '1.0' },
        { url: '/a2a', protocol_binding: 'JSONRPC', protocol_version: '1.0' },
      ],
    },
    statusPagePath: '/a2a',
    expectedPath: '/a2a',
  },
  {
    title: 'a redirect to a path prefix',
    path: '',
    redirect: [`/${CARD}`, `/billing/${CARD}`],
    card: [`/billing/${CARD}`, WILDCARD_URL],
    expectedPath: '/billing/',
  },
];

/** Registers the agent at `url` by one route. Resolves, once that is done, with its id. */
export type RegisterAgent = (url: string, env: Record<string, string>) => Promise<string>;

/**
 * Runs every case by each of the routes that `createRoutes` returns. A route's `env` makes a child
 * process trust the agent's certificate.
 */
export function defineEndpointCases(
  createRoutes: (rollcall: Rollcall) => Record<string, RegisterAgent>,
): void {
  const rollcall = new Rollcall();
  const routes = Object.entries(createRoutes(rollcall));
  const directory = mkdtempSync(join(tmpdir(), 'rollcall-endpoints-'));
  const caPath = join(directory, 'ca.pem');
  const env = { NODE_EXTRA_CA_CERTS: caPath, SSL_CERT_FILE: caPath };
  const servers: Server[] = [];
  let keyPair: KeyPair;

  beforeAll(async () => {
    const { ca, issue } = await createCertificateAuthority('endpoints');
    writeFileSync(caPath, ca);
    keyPair = await issue('CN=agent', LOOPBACK_NAMES);
    await rollcall.start(env);
  });
  afterAll(async () => {
    for (const server of servers) server.close().closeAllConnections();
    await rollcall.stop();
    rmSync(directory, { recursive: true });
  });

  async function startAgent(listener: RequestListener, usesTls = false) {
    const server = usesTls ? createTlsServer(keyPair, listener) : createServer(listener);
    servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `${usesTls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  describe.each(routes)('%s', (route, registerAgent) => {
    test.each(ENDPOINT_CASES)('resolves the endpoint for $title', async (endpointCase) => {
      const name = `${route} ${ENDPOINT_CASES.indexOf(endpointCase)}`;
      const origin = await startAgent(createListener(name, endpointCase), endpointCase.usesTls);
      const id = await registerAgent(origin + endpointCase.path, env);
      expect(await rollcall.admin.getAgent(id)).toMatchObject({
        name,
        instances: [{ url: origin + endpointCase.expectedPath }],
      });
    });
  });

  test('every route registers an agent whose first request times out', async () => {
    const registrations = routes.map(async ([route, registerAgent]) => {
      let requestCount = 0;
      const origin = await startAgent((_, response) => {
        if (++requestCount > 1) response.end(JSON.stringify(buildCard(`cold ${route}`)));
      });
      return (await rollcall.admin.getAgent(await registerAgent(origin, env))).name;
    });
    expect(await Promise.all(registrations)).toEqual(routes.map(([route]) => `cold ${route}`));
  });
}

function createListener(name: string, endpointCase: EndpointCase): RequestListener {
  const { card, members, decoyPath, statusPagePath, redirect, closesConnections } = endpointCase;
  const [cardPath, declaredUrl] = card;
  return ({ url: path, headers }, response) => {
    const url = declaredUrl.replace('{host}', headers.host ?? '');
    if (path === cardPath)
      response.end(JSON.stringify({ ...buildCard(name, { url }), ...members }));
    else if (path === statusPagePath) response.end('{"name":"info","status":"ok"}');
    else if (path === decoyPath)
      response.end(JSON.stringify(buildCard('decoy', { url: WILDCARD_URL })));
    else if (redirect && path === redirect[0])
      response.writeHead(307, { location: redirect[1] }).end();
    else if (closesConnections) response.destroy();
    else response.writeHead(404).end();
  };
}
