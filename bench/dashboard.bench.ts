import { launchBrowser, signInAsAdmin } from '../test/support/browser.js';
import { registerFleet } from './support/fleet.js';
import { getMedian, printResult } from './support/report.js';
import { withEnvironment } from './support/environment.js';

const AGENT_COUNT = 10_000;
const PAGE_LOAD_COUNT = 3;

/** Scrolls in mouse wheel steps, then in scroll bar drag steps. Returns each frame's duration. */
const SCROLL_SCRIPT = `(async () => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  const dragStep = document.documentElement.scrollHeight / 100;
  const frames = [];
  let last = await nextFrame();
  for (const step of [...Array(200).fill(100), ...Array(100).fill(dragStep)]) {
    scrollBy(0, step);
    const now = await nextFrame();
    frames.push(now - last);
    last = now;
  }
  return frames;
})()`;

export function run(): Promise<void> {
  return withEnvironment(async ({ rollcall }) => {
    await registerFleet(rollcall.admin, AGENT_COUNT);
    const browser = await launchBrowser();
    try {
      const page = await browser.newPage();
      await signInAsAdmin(page, rollcall.url);
      const waitForTotal = async (pattern: string): Promise<number> => {
        const check = `document.querySelector('.total')?.textContent.match(${pattern}) && performance.now()`;
        return pollUntilValue(() => page.evaluate<number | null>(check));
      };
      const [firstRowsMs, allRowsMs]: [number[], number[]] = [[], []];
      for (let load = 0; load < PAGE_LOAD_COUNT; load++) {
        await page.reload({ waitUntil: 'commit' });
        firstRowsMs.push(await waitForTotal('/^[1-9]/'));
        allRowsMs.push(await waitForTotal('/^10,000 agents$/'));
      }
      printResult('First rows, of 10,000 agents', getMedian(firstRowsMs), 'ms');
      printResult('All 10,000 agents', getMedian(allRowsMs), 'ms');

      const frames = await page.evaluate<number[]>(SCROLL_SCRIPT);
      // Fails unless the scrolling rendered the last row.
      await page.locator(`tr[aria-rowindex="${AGENT_COUNT + 1}"]`).waitFor();
      printResult('Median frame while scrolling through them', getMedian(frames), 'ms');
      printResult('Maximum frame while scrolling through them', Math.max(...frames), 'ms');
    } finally {
      await browser.close();
    }
  });
}

async function pollUntilValue(read: () => Promise<number | null>): Promise<number> {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline;) {
    const value = await read();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error('The page did not show the agent count within 30 s.');
}
