import { getAgentKey } from './namespace.js';
import type { Agent } from './types.js';

/** Characters that can forge a log line, control a terminal or reverse the text direction. */
const CONTROL_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

const warnedKeys = new Set<string>();

/** Logs a warning for each deprecated agent in `agents`, once in a process. */
export function warnIfDeprecated(agents: Iterable<Omit<Agent, 'instances'>>): void {
  for (const agent of agents) {
    if (!agent.deprecation) continue;
    const key = getAgentKey(agent);
    if (warnedKeys.has(key)) continue;
    warnedKeys.add(key);
    const { sunset, successor, message } = agent.deprecation;
    const sentences = [
      `rollcall: Agent "${key}" is deprecated.`,
      sunset && `Sunset: ${sunset}.`,
      successor && `Successor: "${successor}".`,
      message && `Its owner's message: ${message}`,
    ];
    console.error(sentences.filter(Boolean).join(' ').replace(CONTROL_CHARACTERS, ' '));
  }
}
