// Implements the operations of call-scenarios.ts with the TypeScript client.
import { randomUUID } from 'node:crypto';
import { SendMessageRequest } from '@a2a-js/sdk';
import { getAgentKey, Rollcall } from 'a2a-rollcall/client';
import { AgentPool } from 'a2a-rollcall/client/a2a';

let view;
let pool;

const buildRequest = () =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text: 'Hello' }] },
  });

export const operations = {
  open(url, filter, { resetSeconds = 60, authorization } = {}) {
    view?.close();
    const rollcall = new Rollcall({ url });
    view = filter.q ? undefined : rollcall.view(filter);
    const fetchWithAuthorization = (input, init) =>
      fetch(input, { ...init, headers: { ...init.headers, authorization } });
    pool = new AgentPool(view ?? { agents: () => rollcall.find(filter) }, {
      restMs: resetSeconds * 1000,
      fetch: authorization && fetchWithAuthorization,
    });
  },
  async announce(url, cardUrl) {
    const announcement = new Rollcall({ url }).announce(cardUrl, { probe: 'none' });
    const { agent } = await announcement.registered;
    await announcement.withdraw();
    return agent.id;
  },
  async read() {
    return { keys: (await view.agents()).map(getAgentKey).sort(), isStale: view.isStale };
  },
  async list_instances() {
    return (await view.agents()).flatMap(({ url, instances }) => [
      url,
      ...instances.map((instance) => `${instance.url} ${instance.weight}`),
    ]);
  },
  close: () => view?.close(),
  send: (timeoutSeconds = 30) =>
    pool.call(async (client, { url }) => {
      const signal = AbortSignal.timeout(timeoutSeconds * 1000);
      for await (const _ of client.sendMessageStream(buildRequest(), { signal }));
      return url;
    }),
  send_twice: () =>
    pool.call(async (client) => {
      await client.sendMessage(buildRequest());
      await client.sendMessage(buildRequest());
    }),
};
