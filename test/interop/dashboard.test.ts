import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Browser, Page } from 'playwright-core';
import { launchBrowser, signInAsAdmin } from '../support/browser.js';
import { buildCard } from '../support/cards.js';
import { waitUntil } from '../support/wait.js';
import { Rollcall } from '../support/rollcall.js';
import { TTY_ENV, waitForSignInLink } from '../support/sign-in-link.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const rollcall = new Rollcall();
const pageErrors: string[] = [];
let isUp = true;
const agent = createServer((_, response) => response.writeHead(isUp ? 200 : 503).end());
let browser: Browser;
let page: Page;

const waitForText = (selector: string, text: string, targetPage = page) =>
  waitUntil(async () =>
    expect(await targetPage.locator(selector).first().innerText()).toContain(text),
  );
const clickButton = (name: string) =>
  page.getByRole('button', { name, exact: true }).last().click();

beforeAll(async () => {
  await once(agent.listen(0, '127.0.0.1'), 'listening');
  [browser] = await Promise.all([launchBrowser(), rollcall.start(TTY_ENV)]);
  page = await browser.newPage();
  page.on('pageerror', ({ message }) => pageErrors.push(message));
  page.on(
    'console',
    (line) => /Security Policy|Trusted/.test(line.text()) && pageErrors.push(line.text()),
  );
  await signInAsAdmin(page, rollcall.url);
});

afterAll(async () => {
  agent.close().closeAllConnections();
  await Promise.all([browser.close(), rollcall.stop()]);
});

test('an agent registers, fails and recovers while the page is open', async () => {
  await waitForText('main', 'No agents yet');
  const http = `http://127.0.0.1:${(agent.address() as AddressInfo).port}/`;
  await rollcall.admin.register({
    card: buildCard('Zed', { skills: ['audit'] }),
    probe: { http },
    probeInterval: 1,
  });
  await rollcall.admin.register({ id: 'a', card: buildCard(MARKUP, { skills: [MARKUP] }) });
  await waitForText('tbody tr:nth-child(2)', 'Healthy');
  await waitForText('tbody tr', MARKUP);

  isUp = false;
  await waitForText('tbody tr', 'HTTP 503');
  isUp = true;
  await waitForText('tbody tr:nth-child(2)', 'HTTP 200');
  expect(await page.locator('main img').count()).toBe(0);
});

test('a card is checked before it is saved, and can then be drained and removed', async () => {
  await page.goto(`${rollcall.url}/ui/register`);
  await page.locator('textarea').fill(JSON.stringify(buildCard('Pasted')));
  await page.locator('[name=probe]').selectOption('assume');
  await clickButton('Check');
  await waitForText('main', 'This would register a new agent.');
  expect(await rollcall.admin.listAgentIds()).not.toContain('pasted');

  await clickButton('Register');
  await clickButton('Drain');
  await waitForText('.page-header', 'Draining');
  await clickButton('Remove');
  await page.getByRole('dialog').getByRole('button', { name: 'Remove' }).click();
  await waitForText('h1', 'Fleet');
  expect(await rollcall.admin.listAgentIds()).not.toContain('pasted');
});

test('the search and the filters are kept in the URL', async () => {
  await rollcall.admin.register({
    card: buildCard('Zebra'),
    probe: { http: `${rollcall.url}/absent` },
  });
  await page.goto(`${rollcall.url}/ui/`);
  await waitForText('.total', '3 agents');
  await page.keyboard.press('/');
  await page.keyboard.type('ze');
  await waitForText('.total', '2 of 3');
  await page.getByRole('button', { name: /^Healthy/ }).click();
  await page.getByLabel('Filter by owner').selectOption('admin');
  expect(new URL(page.url()).search).toBe('?q=ze&status=healthy&owner=admin');

  await page.reload();
  await waitForText('.total', '1 of 3');
  await waitForText('tbody', 'Zed');
  expect(await page.getByRole('searchbox').inputValue()).toBe('ze');
  await rollcall.admin.delete('/agents/zebra?force=true');
});

test('an admin probes, suspends and resumes an agent', async () => {
  await page.goto(`${rollcall.url}/ui/agents/zed`);
  await clickButton('Probe now');
  await waitForText('.toast', '1 of 1 instance passed');

  await clickButton('Suspend');
  await page.getByLabel('Reason').fill('Under review');
  await page.getByRole('dialog').getByRole('button', { name: 'Suspend' }).click();
  await waitForText('main', 'Under review');
  expect(await rollcall.admin.getAgent('zed')).toMatchObject({ reason: 'suspended' });
  await clickButton('Resume');
  await waitForText('.page-header', 'Healthy');
});

test('indented YAML is registered with the options of the form, and then approved', async () => {
  await rollcall.admin.post('/rules', {
    name: 'review',
    type: 'require-approval',
    capabilities: ['pay'],
  });
  await page.goto(`${rollcall.url}/ui/register`);
  await page.locator('textarea').fill(`
    name: Till # Copied from a larger file.
    description: Takes payments.
    version: 1.10
    url: https://till.example.com/
    skills:
      - { id: pay, name: Pay, description: Pays., tags: [] }
  `);
  await page.locator('[name=probe]').selectOption('assume');
  await page.locator('[name=visibility]').selectOption('restricted');
  await clickButton('Check');
  await waitForText('main', 'would wait for an admin');
  await clickButton('Register');
  await waitForText('h1', 'Till');

  await page.getByRole('link', { name: 'Approvals' }).click();
  await clickButton('Approve');
  await waitForText('main', 'Nothing waits for approval');
  expect(await rollcall.admin.getAgent('till')).toMatchObject({
    status: 'healthy',
    version: '1.10',
    visibility: 'restricted',
  });
  await rollcall.admin.delete('/agents/till?force=true');
});

test('a rejected token is renewed from the session', async () => {
  await page.evaluate(`{
    const key = 'rollcall.credentials /ui/';
    localStorage[key] = JSON.stringify({ ...JSON.parse(localStorage[key]), token: 'spent' });
  }`);
  await page.goto(`${rollcall.url}/ui/`);
  await waitForText('main', 'Zed');
  expect(await page.evaluate('JSON.stringify(localStorage)')).not.toContain('spent');
});

test.each(['light', 'dark'] as const)('the views pass axe in the %s theme', async (colorScheme) => {
  await page.emulateMedia({ colorScheme });
  const views = [
    '',
    'capabilities',
    'register',
    'refusals',
    'approvals',
    'audit',
    'configuration',
    'agents/zed',
    'agents/a/skills',
    'agents/a/card',
    'agents/zed/connect',
  ];
  for (const view of views) {
    await page.goto(`${rollcall.url}/ui/${view}`);
    await page.locator('main:has(h1):not(:has(.skeleton))').waitFor();
    await page.evaluate(readFileSync('node_modules/axe-core/axe.min.js', 'utf8'));
    const violations = await page.evaluate(
      'axe.run({ preload: false }).then((r) => r.violations.map((v) => v.id + v.nodes[0].html))',
    );
    expect([view, violations]).toEqual([view, []]);
  }
  expect(pageErrors).toEqual([]);
});

test('on a terminal, serve prints a link that signs in once', async () => {
  const link = await waitForSignInLink(rollcall);
  for (const expectedText of ['Zed', 'has expired or has been used']) {
    const anonymousPage = await browser.newPage();
    await anonymousPage.goto(link);
    await waitForText('main', expectedText, anonymousPage);
    expect(anonymousPage.url()).not.toContain('code=');
    await anonymousPage.close();
  }
});

test('the page reports stale data when the registry stops', async () => {
  await page.goto(`${rollcall.url}/ui/`);
  await waitForText('.live', 'Live');
  await rollcall.child.kill();
  await waitForText('main', 'This data is stale');
  expect(await page.locator('tbody tr').count()).toBe(2);
});
