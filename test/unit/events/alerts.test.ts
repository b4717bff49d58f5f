import * as fc from 'fast-check';
import {
  PendingTransitions,
  type Transition,
} from '../../../src/events/alerts/pending-transitions.js';
import type { AuditEvent } from '../../../src/events/audit/audit-event.js';
import { buildSlackMessage } from '../../../src/events/webhooks/slack-message.js';
import { matchesActionPattern } from '../../../src/events/webhooks/webhook.js';

interface Section {
  text: { type: string; text: string };
}

const PUBLIC_URL = 'https://registry.example.com';

test.each([
  ['*', false],
  ['c*', false],
  ['capability.*', true],
  ['capability.unavailable', true],
  ['capability.available', false],
])('the pattern %s matches an outage: %s', (pattern, expected) => {
  expect(matchesActionPattern(pattern, 'capability.unavailable')).toBe(expected);
});

describe('pending transitions with a delay of 30 ms', () => {
  const buildOutage = (key: string, agentId = 'a'): Transition => ({
    key,
    action: 'capability.unavailable',
    agentId,
    owner: 'team',
  });
  let pending: PendingTransitions;
  const listDueKeys = (nowMs: number) =>
    pending.listDueGroups(nowMs).map((group) => group.map(({ key }) => key));

  beforeEach(() => {
    pending = new PendingTransitions(30);
    pending.add(buildOutage('x'), 0);
  });

  test('are due 30 ms after they are first added', () => {
    pending.add(buildOutage('x'), 20);
    expect([listDueKeys(29), listDueKeys(30)]).toEqual([[], [['x']]]);
  });

  test('start again after they are reverted', () => {
    pending.delete('x');
    pending.add(buildOutage('x'), 20);
    expect([listDueKeys(49), listDueKeys(50)]).toEqual([[], [['x']]]);
  });

  test('are grouped with those of the same agent that have waited 15 ms', () => {
    pending.add(buildOutage('other', 'b'), 5);
    pending.add(buildOutage('y'), 15);
    pending.add(buildOutage('z'), 16);
    expect(listDueKeys(30)).toEqual([['x', 'y']]);
  });
});

describe('a Slack message', () => {
  const buildEvent = (action: string, changes: AuditEvent['changes']): AuditEvent => ({
    id: '1-a',
    seq: 1,
    at: '2030-01-01T00:00:00.000Z',
    actor: null,
    action,
    kind: action.startsWith('capability') ? 'capability' : 'agent',
    subject: 'billing',
    namespace: 'prod',
    changes,
  });
  const buildOutage = (message: string) => {
    const capabilities = ['a', 'b', 'c', 'd'];
    const after = { owner: 'finance', capabilities, reason: 'reported_unhealthy', message };
    return buildEvent('capability.unavailable', [{ record: 'capability', before: null, after }]);
  };

  test('names the capabilities, the owner and the cause of an outage, and links to the agent', () => {
    const { text, blocks } = buildSlackMessage(buildOutage('No quota'), PUBLIC_URL);
    expect(text).toBe('🔴 No healthy agent for a, b, c and 1 more in prod');
    expect(JSON.stringify(blocks)).toMatch(
      /Owner: finance.*Reason: reported_unhealthy.*No quota.*<https:\S+\/ui\/agents\/billing\?namespace=prod\|/,
    );
  });

  test('shows what an ordinary event changed', () => {
    const before = { health: 'healthy', url: 'http://a.example/' };
    const changes = [{ record: 'instance', before, after: { ...before, health: 'unhealthy' } }];
    const { text, blocks } = buildSlackMessage(
      buildEvent('instance.unhealthy', changes),
      PUBLIC_URL,
    );
    expect(text).toBe('instance.unhealthy: billing in prod');
    expect(JSON.stringify(blocks)).toContain('health healthy → unhealthy, url http://a.example/');
  });

  test('has card text only in one plain-text block, without a mention, a link or a new line', async () => {
    const unit = fc.constantFrom(
      '<!channel>',
      '<https://a.example|b>',
      '@here',
      '\nBy: x',
      '*b*',
      '\u202e',
      'x'.repeat(900),
    );
    const buildEvents = (text: string) => [
      buildOutage(text),
      buildEvent('agent.registered', [{ record: 'card', before: null, after: { name: text } }]),
    ];
    await fc.assert(
      fc.asyncProperty(fc.string({ unit, minLength: 1 }), fc.nat(1), async (cardText, index) => {
        const [benign, message] = ['a', cardText].map((text) =>
          buildSlackMessage(buildEvents(text)[index] as AuditEvent, PUBLIC_URL),
        );
        const [benignBlock, block] = [benign, message].map(
          (item) => (item?.blocks.splice(1, 1)[0] as Section | undefined)?.text,
        );
        expect(message).toEqual(benign);
        expect(block?.type).toBe('plain_text');
        expect(block?.text).not.toMatch(/[<>\u202e]|@here/);
        expect(block?.text.length).toBeLessThan(3000);
        expect(block?.text.split('\n').length).toBe(benignBlock?.text.split('\n').length);
      }),
    );
  });
});
