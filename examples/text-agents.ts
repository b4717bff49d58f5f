// Registers several agents from one process, with different registration options.
import { announce } from 'a2a-rollcall/client';
import { serveAgent, type AgentDefinition } from './support/serve-agent.js';

function serveTextAgent(
  name: string,
  skill: string,
  description: string,
  respond: AgentDefinition['respond'],
): ReturnType<typeof serveAgent> {
  const skills = [{ id: skill, name: skill, description, tags: ['text'] }];
  return serveAgent({ name, description, skills, respond });
}

function countWords(text: string): string[] {
  return [`${text.match(/\S+/g)?.length ?? 0} words`];
}

function findLinks(text: string): string[] {
  return text.match(/https?:\/\/\S+/g) ?? ['No links.'];
}

// Two instances of one agent. The one with priority 20 is a standby for the one with priority 10.
for (const [region, priority] of Object.entries({ eu: 10, us: 20 })) {
  const counter = await serveTextAgent('Word Counter', 'word-count', 'Counts words.', countWords);
  announce(counter, { ttl: 10, priority, labels: { region } });
}

const finder = await serveTextAgent(
  'Link Finder',
  'link-extraction',
  'Lists the links in a text.',
  findLinks,
);
announce(finder, { ttl: 10, visibility: 'public' });
