import type { Api } from '../test/support/api.js';
import { buildCard, buildSkill } from '../test/support/cards.js';
import { waitUntil } from '../test/support/wait.js';
import {
  measureNdcgAt10,
  loadRealCollection,
  registerCollection,
  loadToolCollection,
  waitUntilEmbedded,
} from '../test/support/search-data.js';
import { registerFleet } from './support/fleet.js';
import { getMedian, getPercentile, printResult } from './support/report.js';
import { getPid, getResidentMegabytes, withEnvironment } from './support/environment.js';

const AGENT_COUNT = Number(process.env.BENCH_AGENTS ?? 10_000);
/** A value for ROLLCALL_EMBEDDINGS. Without one, only lexical search is measured. */
const MODEL = process.env.BENCH_EMBEDDINGS;
const PART = process.env.BENCH_PART;
const SKILLS_PER_AGENT = 4;
const TIMED_QUERY_COUNT = 500;
const WARM_UP_QUERY_COUNT = 20;
const BUILD_TIMEOUT_MS = 3_600_000;

const mode = MODEL ? 'hybrid' : 'lexical';
const env: Record<string, string> = MODEL ? { ROLLCALL_EMBEDDINGS: MODEL } : {};

export async function run(): Promise<void> {
  if (PART !== 'speed') await measureQuality();
  if (PART !== 'quality') await measureSpeed();
}

async function measureQuality(): Promise<void> {
  const collections = { ToolE: loadToolCollection(), 'real cards': loadRealCollection() };
  for (const [name, collection] of Object.entries(collections)) {
    await withEnvironment(async ({ rollcall: { admin } }) => {
      await registerCollection(admin, collection);
      await waitUntilIndexed(admin);
      const { cards, queries } = collection;
      const label = `nDCG@10, ${mode}, ${name} (${cards.length} cards, ${queries.length} queries)`;
      printResult(label, await measureNdcgAt10(admin, queries), '');
    }, env);
  }
}

function measureSpeed(): Promise<void> {
  const { cards, queries } = loadToolCollection();
  const tools = cards as { name: string; description: string }[];
  // Repeated texts make each term frequent, which is the worst case, and leave few distinct texts
  // to embed.
  const buildRegistration = (index: number): object => {
    const skills = Array.from({ length: SKILLS_PER_AGENT }, (_, skillIndex) => {
      const toolIndex =
        (index * (skillIndex + 1) + Math.floor(index / tools.length) * skillIndex ** 2) %
        tools.length;
      const { name = '', description } = tools[toolIndex] ?? {};
      return buildSkill(name, { description, tags: [`topic-${toolIndex % 20}`] });
    });
    const description = tools[(index * 7) % tools.length]?.description;
    return {
      id: `agent-${index}`,
      card: buildCard(`Team ${index % (5 * tools.length)}`, { description, skills }),
      probe: 'none',
      ttl: 86_400,
    };
  };

  return withEnvironment(async ({ rollcall }) => {
    const { admin } = rollcall;
    await registerFleet(admin, AGENT_COUNT, buildRegistration);
    const registeredAt = performance.now();
    await waitUntilIndexed(admin);
    printResult(
      `Searchable after the last of ${AGENT_COUNT} registrations`,
      performance.now() - registeredAt,
      'ms',
    );

    const [paths = [], laterPaths = []] = [0, 1].map((remainder) =>
      queries
        .filter((_, index) => index % 3 === remainder)
        .map(({ query }) => `/agents?limit=10&q=${encodeURIComponent(query)}`),
    );
    await measureSearches(admin, paths.slice(-WARM_UP_QUERY_COUNT));
    const durationsMs = await measureSearches(admin, paths.slice(0, TIMED_QUERY_COUNT));
    printResult(`Search, ${mode}, one query at a time: median`, getMedian(durationsMs), 'ms');
    printResult('  p99', getPercentile(durationsMs, 0.99), 'ms');
    const laterDurationsMs = await measureSearches(admin, laterPaths.slice(0, TIMED_QUERY_COUNT));
    printResult(
      `  p99 of the next ${TIMED_QUERY_COUNT}`,
      getPercentile(laterDurationsMs, 0.99),
      'ms',
    );
    const filteredPaths = paths.slice(0, 50).map((path, index) => `${path}&version=>=0.0.${index}`);
    printResult(
      '  median with a filter not seen before',
      getMedian(await measureSearches(admin, filteredPaths)),
      'ms',
    );
    printResult('Memory after that', getResidentMegabytes(getPid(rollcall)), 'MB');
  }, env);
}

async function waitUntilIndexed(api: Api): Promise<void> {
  if (MODEL) await waitUntilEmbedded(api, BUILD_TIMEOUT_MS);
  else await waitUntil(() => api.listAgentIds('q=anything'), BUILD_TIMEOUT_MS);
}

async function measureSearches(api: Api, paths: string[]): Promise<number[]> {
  const durationsMs: number[] = [];
  for (const path of paths) {
    const start = performance.now();
    const response = await api.get(path);
    durationsMs.push(performance.now() - start);
    if ((response.body as { search?: { mode: string } }).search?.mode !== mode)
      throw new Error(`Expected search mode ${mode}, got: ${response.text}`);
  }
  return durationsMs;
}
