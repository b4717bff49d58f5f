import { execFileSync } from 'node:child_process';
import { chromium, type Browser, type Page } from 'playwright-core';
import { ADMIN_SECRET } from './rollcall.js';

/** Launches the Chromium on PATH. Playwright's default flags disable background networking. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export async function signInAsAdmin(page: Page, url: string): Promise<void> {
  await page.goto(`${url}/ui`);
  await page.getByLabel('Client id').fill('admin');
  await page.getByLabel('Client secret').fill(ADMIN_SECRET);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByRole('heading', { name: 'Fleet' }).waitFor();
}
