// Implements the commands of client-scenarios.ts with the TypeScript client.
import { createInterface } from 'node:readline';
import { announce, find, getAgent, getAgentKey, pick, watch } from 'a2a-rollcall/client';

const [command, ...rest] = process.argv.slice(2);
const printJson = (value) => console.log(JSON.stringify(value));

/** Returns the JSON value at `url`, or throws it if it is a string. */
async function fetchHealth(url) {
  const result = await (await fetch(url)).json();
  if (typeof result === 'string') throw new Error(result);
  return result;
}

const commands = {
  async announce(source, { healthUrl, ...options }) {
    // Keeps the event loop alive, as an agent's server would.
    setInterval(() => undefined, 1000);
    const announcement = announce(source, {
      ...options,
      healthCheck: healthUrl && (() => fetchHealth(healthUrl)),
    });
    printJson({ booted: true });
    await announcement.registered.then(
      ({ instanceId }) => printJson({ instanceId }),
      ({ code }) => printJson({ refused: code }),
    );
  },
  async find(filter, limit) {
    printJson((await find(filter, { limit })).map(getAgentKey));
  },
  async describe(filter) {
    const agents = await find(filter);
    printJson(
      agents.map(({ id, score, skill, card }) => ({
        id,
        score: score ?? null,
        skill: skill?.id ?? null,
        cardName: card?.name ?? null,
      })),
    );
  },
  async get(id, namespace) {
    const agent = await getAgent(id, { namespace });
    printJson({ key: getAgentKey(agent), statuses: agent.instances.map(({ status }) => status) });
  },
  /** Executes each line of standard input as an operation, and prints its result or error. */
  async session() {
    const { operations } = await import('./session.js');
    for await (const line of createInterface(process.stdin)) {
      const [name, ...args] = JSON.parse(line);
      try {
        printJson({ result: (await operations[name](...args)) ?? null });
      } catch (error) {
        const isKnown = error.name === 'RollcallError';
        const message = `${error.message} ${error.cause ?? ''}`;
        printJson({ error: isKnown ? error.code : 'sdk_error', status: error.status, message });
      }
    }
  },
  async pick(filter, count) {
    const agents = await find(filter);
    printJson(Array.from({ length: count }, () => pick(agents)?.url ?? null));
  },
  async watch(capability, namespace) {
    for await (const event of watch({ capability, namespace })) {
      const agents = event.agents ?? [event.agent ?? event].filter(({ id }) => id);
      if (event.type !== 'heartbeat') printJson([event.type, ...agents.map(getAgentKey)].join(' '));
    }
  },
};

await commands[command](...rest.map((text) => JSON.parse(text))).catch(({ code, field }) =>
  printJson({ error: code, field: field ?? null }),
);
