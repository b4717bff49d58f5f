import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertSuccess, type Api } from './api.js';
import { waitUntil } from './wait.js';

export const MODEL = 'Xenova/all-MiniLM-L6-v2';

const DATA_DIRECTORY = '../shared/data';

export interface Collection {
  cards: object[];
  /** `relevant` contains card names. */
  queries: { query: string; relevant: string[] }[];
}

interface RealCard {
  name?: unknown;
  skills?: ({ examples?: unknown } | null)[];
}

/** MetaTool's ToolE: 199 cards with one skill each, and ten queries for each. */
export function loadToolCollection(): Collection {
  const readJsonLines = <T>(file: string): T[] =>
    readFileSync(join(DATA_DIRECTORY, 'search', file), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line) as T);
  return { cards: readJsonLines('agents.jsonl'), queries: readJsonLines('queries.jsonl') };
}

/** Published cards, most with several skills. Their `examples` are removed and used as the queries. */
export function loadRealCollection(): Collection {
  const cards = new Map<string, RealCard>();
  const queries: Collection['queries'] = [];
  const acceptedFiles = readFileSync(join(DATA_DIRECTORY, 'cards', 'index.tsv'), 'utf8').match(
    /^\S+(?=\taccept)/gm,
  );
  for (const file of acceptedFiles ?? []) {
    if (!file.endsWith('.json')) continue;
    const card = JSON.parse(
      readFileSync(join(DATA_DIRECTORY, 'cards', file), 'utf8').trim(),
    ) as RealCard;
    if (typeof card.name !== 'string' || cards.has(card.name) || !Array.isArray(card.skills))
      continue;
    cards.set(card.name, card);
    const examples = card.skills.flatMap((skill) => {
      if (!Array.isArray(skill?.examples)) return [];
      const [first] = skill.examples.splice(0) as unknown[];
      return typeof first === 'string' && /^[^{]{1,500}$/.test(first) ? first : [];
    });
    for (const query of examples.slice(0, 6)) queries.push({ query, relevant: [card.name] });
  }
  return { cards: [...cards.values()], queries };
}

export async function registerCollection(api: Api, { cards }: Collection): Promise<void> {
  await Promise.all(cards.map((card, index) => api.register({ card, id: `agent-${index}` })));
}

export async function waitUntilEmbedded(api: Api, timeoutMs = 120_000): Promise<void> {
  await waitUntil(async () => {
    const { search } = assertSuccess(await api.get('/agents?q=anything&limit=1'));
    if (search.mode !== 'hybrid' || search.notice) throw new Error(search.notice);
  }, timeoutMs);
}

/** The mean nDCG@10 of `GET /agents?q=`. */
export async function measureNdcgAt10(api: Api, queries: Collection['queries']): Promise<number> {
  const getDiscountedGain = (rank: number): number => 1 / Math.log2(rank + 2);
  let sum = 0;
  for (const { query, relevant } of queries) {
    const { agents } = assertSuccess(
      await api.get(`/agents?limit=10&q=${encodeURIComponent(query)}`),
    );
    const ideal = relevant.reduce((total, _, rank) => total + getDiscountedGain(rank), 0);
    agents.forEach(({ name }: { name: string }, rank: number) => {
      if (relevant.includes(name)) sum += getDiscountedGain(rank) / ideal;
    });
  }
  return sum / queries.length;
}
