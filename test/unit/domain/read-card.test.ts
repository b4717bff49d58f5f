import * as fc from 'fast-check';
import { diffJson } from '../../../src/domain/cards/differences.js';
import { resolveEndpoint } from '../../../src/domain/cards/endpoint.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { Problem } from '../../../src/common/problem.js';
import { buildCard, buildSkill } from '../../support/cards.js';

const parseCard = (value: unknown) => readStoredCard(JSON.stringify(value));
const getEndpoint = (value: unknown, sources = {}) => resolveEndpoint(parseCard(value), sources);
const getWarnings = (value: unknown) =>
  parseCard(value).warnings.map(({ code, path }) => `${code} ${path}`);
const RPC_URL = 'https://agent.example.com/a2a';

describe('dialects', () => {
  const skills = [buildSkill('shelf_audit', { name: 'Count Shelves', tags: ['Retail'] })];
  const base = { name: 'Shelf', description: 'Counts.', version: '1.0.0', skills };
  const streamingCapabilities = { streaming: true };

  test.each([
    [
      '1.0',
      '1.0',
      buildCard('Shelf', { url: RPC_URL, skills, capabilities: streamingCapabilities }),
    ],
    [
      '1.0',
      '1.0',
      buildCard('Shelf', {
        url: RPC_URL,
        skills,
        capabilities: streamingCapabilities,
        url2: null,
        provider: null,
        securitySchemes: null,
      }),
    ],
    [
      '0.3',
      '0.3',
      { ...base, url: RPC_URL, protocolVersion: '0.3.0', capabilities: streamingCapabilities },
    ],
    [
      '0.3',
      '0.3',
      {
        ...base,
        url: RPC_URL,
        protocol_version: '0.3.0',
        preferred_transport: 'JSONRPC',
        capabilities: { streaming: 'True' },
      },
    ],
    [
      '0.2',
      '0.2',
      { ...base, url: RPC_URL, protocolVersion: '0.2.6', capabilities: streamingCapabilities },
    ],
    ['0.2', '0.2', { ...base, url: RPC_URL, capabilities: streamingCapabilities }],
    [
      '0.1',
      '0.1',
      {
        ...base,
        url: RPC_URL,
        capabilities: streamingCapabilities,
        authentication: { schemes: ['none'] },
      },
    ],
  ])('reads %s into the same form', (dialect, version, value) => {
    expect(parseCard(value).profile).toMatchObject({
      dialect,
      name: 'Shelf',
      skillIds: ['shelf-audit'],
      skillNames: ['count-shelves'],
      tags: ['retail'],
      features: ['streaming'],
      declaresSecurity: false,
    });
    expect(getEndpoint(value)).toMatchObject({
      url: RPC_URL,
      protocols: [{ binding: 'JSONRPC', version }],
    });
  });

  test('reads a capabilities array as capabilities, without warnings', () => {
    const value = {
      name: 'analyst',
      description: 'Analyses.',
      capabilities: [{ name: 'analyze_dataset', input_schema: { type: 'object' } }, 'plot'],
      skills: [{ id: 'statistics', name: 'Estadística' }],
      authentication: { type: 'oauth2', required: true },
      supported_protocols: ['a2a'],
      constraints: { rate_limit_rpm: 60 },
    };
    expect(parseCard(value)).toMatchObject({
      profile: {
        dialect: 'capability-list',
        skillIds: ['statistics', 'analyze-dataset', 'plot'],
        declaresSecurity: true,
      },
      warnings: [],
    });
  });

  test.each([
    [
      'JavaScript',
      {
        securitySchemes: { key: { scheme: { $case: 'apiKeySecurityScheme', value: {} } } },
        signatures: [],
      },
    ],
    ['Go', { securityRequirements: [{ schemes: { key: ['read'] } }] }],
    [
      'Java',
      { securitySchemes: { key: { name: 'X-Key', location: 'header', description: null } } },
    ],
  ])('detects security as the %s SDK writes it', (_, members) => {
    expect(parseCard(buildCard('a', members)).profile).toMatchObject({
      declaresSecurity: true,
      signed: false,
    });
  });

  test('lists each protocol that a hybrid card serves at one address', () => {
    const hybrid = { ...buildCard('a', { url: RPC_URL }), url: RPC_URL, protocolVersion: '0.3.0' };
    expect(getEndpoint(hybrid).protocols.map(({ version }) => version)).toEqual(['1.0', '0.3']);
  });
});

describe('deviations', () => {
  test('a valid card has no warnings', () => {
    expect(getWarnings(buildCard('a', { skills: ['b'] }))).toEqual([]);
  });

  test('each is a warning with its path', () => {
    const value = buildCard('a', {
      version: 2,
      defaultInputModes: ['text'],
      skills: [buildSkill('b', { tags: 'x, y' }), { id: 'b', name: 'b', description: '' }],
      capabilities: { push_notifications: true },
      pricing: 'free',
    });
    expect(getWarnings(value).toSorted()).toEqual([
      'duplicate_skill skills[1].id',
      'missing_field skills[1].tags',
      'not_a_media_type defaultInputModes[0]',
      'snake_case_key capabilities.push_notifications',
      'unknown_field pricing',
      'wrong_type skills[0].tags',
      'wrong_type version',
    ]);
    expect(parseCard(value).profile).toMatchObject({
      version: '2',
      tags: ['x', 'y'],
      inputModes: ['text/plain'],
      features: ['pushNotifications'],
    });
  });

  test.each([
    [[], /must be an object/],
    [{ name: ' ' }, /no "name"/],
    [{ agentCard: buildCard('a') }, /It has "agentCard"/],
    [buildCard('a', { skills: Array.from({ length: 1001 }, (_, n) => `s${n}`) }), /1001 entries/],
    [buildCard('a', { description: 'x'.repeat(1024 * 1024) }), /limit is 1048576/],
  ])('rejection %# reports its cause', (value, expectedMessage) => {
    expect(() => parseCard(value)).toThrow(expectedMessage);
  });

  test('any value in any known field produces a card or a Problem', async () => {
    const names =
      'name url endpoint skills capabilities supportedInterfaces additionalInterfaces provider securitySchemes security authentication id tags protocolBinding protocolVersion tenant extensions schemes scheme'.split(
        ' ',
      );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.jsonValue({ maxDepth: 0 }),
        fc.webUrl(),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(fc.constantFrom(...names), tie('value')),
      ),
    }));
    await fc.assert(
      fc.property(fc.dictionary(fc.constantFrom(...names), value), (members) => {
        let result: unknown;
        try {
          result = new URL(getEndpoint({ name: 'a', ...members }).url);
        } catch (error) {
          result = error;
        }
        expect(result instanceof URL || result instanceof Problem).toBe(true);
      }),
      { numRuns: 1000 },
    );
  });
});

describe('the endpoint', () => {
  const withCardUrl = (url: string) => ({ cardUrl: new URL(url) });
  const WELL_KNOWN_URL = 'https://host.example.com/team/.well-known/agent-card.json';

  test.each([
    ['is normalised', 'HTTPS://Agent.Example.com:443/a/../a2a#top', {}, RPC_URL],
    [
      'may be relative to the card',
      '/rpc',
      withCardUrl(WELL_KNOWN_URL),
      'https://host.example.com/rpc',
    ],
    [
      'falls back to the base of the card URL',
      '',
      withCardUrl(WELL_KNOWN_URL),
      'https://host.example.com/team/',
    ],
    [
      'ignores a placeholder',
      'dynamic',
      withCardUrl(WELL_KNOWN_URL),
      'https://host.example.com/team/',
    ],
    [
      'replaces localhost with the base of the card URL',
      'http://localhost:8000/a2a',
      withCardUrl(WELL_KNOWN_URL),
      'https://host.example.com/team/a2a',
    ],
    [
      'replaces a bind address with the origin of the card URL',
      'http://0.0.0.0:9/',
      withCardUrl('http://127.0.0.1:7/card.json'),
      'http://127.0.0.1:7/',
    ],
    [
      'is unchanged if its host equals that of the card URL',
      'http://127.0.0.1:9/',
      withCardUrl('http://127.0.0.1:7/card.json'),
      'http://127.0.0.1:9/',
    ],
    [
      'is overridden by the endpoint option',
      RPC_URL,
      { endpoint: 'https://eu.example.com/a2a' },
      'https://eu.example.com/a2a',
    ],
  ])('%s', (_, url, sources, expected) => {
    expect(getEndpoint(buildCard('a', { url }), sources).url).toBe(expected);
  });

  test.each([
    '',
    'REPLACE_ME',
    'localhost:8080',
    '/rpc',
    'ftp://a.example.com',
    'https://{host}/a2a',
    'http://0.0.0.0:8000/',
    'http://[::]:8000/',
    'https://me:secret@a.example.com',
  ])('rejects %j', (url) => {
    expect(() => getEndpoint(buildCard('a', { url }))).toThrow(
      /^The card has no usable endpoint(?!.*secret)/,
    );
  });

  test('uses the protocol of the interface that matches the endpoint option', () => {
    const value = buildCard('a', {
      supportedInterfaces: [
        { url: RPC_URL, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
        {
          url: 'https://agent.example.com/rest',
          protocolBinding: 'HTTP+JSON',
          protocolVersion: '1.0.1',
          tenant: 't',
        },
        { url: 'agent.example.com:50051', protocolBinding: 'GRPC', protocolVersion: '1.0' },
      ],
    });
    expect(getEndpoint(value, { endpoint: 'https://eu.example.com/rest' })).toMatchObject({
      tenant: 't',
      protocols: [{ binding: 'HTTP+JSON', version: '1.0' }],
    });
    expect(getEndpoint(value, { endpoint: 'EU.example.com:443' })).toMatchObject({
      url: 'eu.example.com:443',
      protocols: [{ binding: 'GRPC' }],
    });
  });
});

describe('diffJson', () => {
  test('matches skills by id', () => {
    const before = { version: '1', skills: [{ id: 'b', tags: ['x'] }], icon: 'i' };
    const after = { version: '2', skills: [{ id: 'a' }, { id: 'b', tags: ['x', 'y'] }] };
    expect(diffJson(before, after)).toEqual([
      { path: 'version', kind: 'changed', from: '1', to: '2' },
      { path: 'skills[id=b].tags[1]', kind: 'added', to: 'y' },
      { path: 'skills[id=a]', kind: 'added', to: { id: 'a' } },
      { path: 'icon', kind: 'removed', from: 'i' },
    ]);
  });
});
