import { Problem } from '../../../src/common/problem.js';
import type { AgentState, Probe } from '../../../src/domain/agents/agent.js';
import { readStoredCard } from '../../../src/domain/cards/read-card.js';
import { IngestionPipeline, resolveCard, toRegistration } from '../../../src/ingestion/pipeline.js';
import type { AgentCommand } from '../../../src/registry/agent-writer.js';
import { NOW } from '../../support/agent-steps.js';
import { buildCard } from '../../support/cards.js';
import { ANONYMOUS_INTERNAL_VIEWER } from '../../../src/domain/agents/access.js';

// The egress check is a stub: a loopback endpoint is rewritten to the card's origin, so a
// refresh cannot move a lease between two mock servers.

const OLD_URL = 'https://old.example.com/';
const NEW_URL = 'https://new.example.com/';
const CALLER = { ...ANONYMOUS_INTERNAL_VIEWER, id: 'team', owner: 'team' };

const resolveFetchedCard = (url: string, version: string, probe?: Probe) => {
  const card = readStoredCard(JSON.stringify(buildCard('agent', { url, version })));
  return resolveCard('agent', { card, url: new URL('https://example.com/card.json') }, { probe });
};

/** Registers version 1.0.0 at `OLD_URL`, and then forbids `forbiddenUrl`. */
async function registerAgent(probe: Probe | undefined, forbiddenUrl: string) {
  let state: AgentState | undefined;
  const forbiddenUrls = new Set<string>();
  const registry = { getState: () => state };
  const writer = {
    submit: ({ decide }: AgentCommand) => ({ after: (state = decide(state, NOW)) }),
  };
  const destinations = {
    check({ href }: URL) {
      if (forbiddenUrls.has(href)) throw new Problem('egress_forbidden', href);
      return [];
    },
  };
  const dependencies = [registry, writer, undefined, undefined, destinations, { rules: [] }];
  const pipeline = new IngestionPipeline(
    ...(dependencies as ConstructorParameters<typeof IngestionPipeline>),
  );
  const registration = toRegistration(resolveFetchedCard(OLD_URL, '1.0.0', probe), CALLER);
  const verified = await pipeline.verifyCard(registration);
  await pipeline.commit({ action: 'agent.registered', cards: [verified] });
  forbiddenUrls.add(forbiddenUrl);

  return {
    async refreshCard(url: string) {
      const refresh = { ...resolveFetchedCard(url, '2.0.0'), lease: state.leases[0] };
      await pipeline.commit({
        action: 'card.refreshed',
        cards: [await pipeline.verifyCard(refresh)],
      });
    },
    getUrlAndVersion: () => [
      state.instances[0].url,
      state.cards.find(({ digest }) => digest === state.leases[0].cardDigest).profile.version,
    ],
  };
}

test.each<Probe | undefined>(['a2a', undefined])(
  'with the probe %s, a move to a forbidden endpoint is rejected and keeps the last good card',
  async (probe) => {
    const agent = await registerAgent(probe, NEW_URL);
    await expect(agent.refreshCard(NEW_URL)).rejects.toMatchObject({ code: 'egress_forbidden' });
    expect(agent.getUrlAndVersion()).toEqual([OLD_URL, '1.0.0']);
  },
);

test.each<[string, Probe, string, string]>([
  ['the new endpoint is allowed', 'a2a', OLD_URL, NEW_URL],
  ['the instance is not probed', 'none', NEW_URL, NEW_URL],
  ['the endpoint does not move', 'a2a', OLD_URL, OLD_URL],
])('a refresh is applied if %s', async (_, probe, forbiddenUrl, url) => {
  const agent = await registerAgent(probe, forbiddenUrl);
  await agent.refreshCard(url);
  expect(agent.getUrlAndVersion()).toEqual([url, '2.0.0']);
});
