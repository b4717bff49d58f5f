import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import {
  AGENT_CARD_PATH,
  AgentCard,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from '@a2a-js/sdk';
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  type AgentExecutor,
} from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';

export interface AgentDefinition {
  name: string;
  description: string;
  skills: { id: string; name: string; description: string; tags: string[] }[];
  /** Returns the response lines for `text`. Each line is streamed when it is yielded. */
  respond: (text: string) => Iterable<string>;
}

/**
 * Serves an agent with the official SDK, independently of Rollcall. It binds AGENT_HOST (default:
 * loopback) on the port of AGENT_URL, the advertised URL (default: a free port).
 */
export async function serveAgent({ respond, ...cardMembers }: AgentDefinition): Promise<AgentCard> {
  const app = express();
  const { AGENT_HOST = '127.0.0.1', AGENT_URL } = process.env;
  const server = app.listen(AGENT_URL ? Number(new URL(AGENT_URL).port || 80) : 0, AGENT_HOST);
  await once(server, 'listening');
  const url = AGENT_URL ?? `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;

  const card = AgentCard.fromJSON({
    ...cardMembers,
    version: '1.0.0',
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: { streaming: true },
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
  });
  const requestHandler = new DefaultRequestHandler(
    card,
    new InMemoryTaskStore(),
    createExecutor(respond),
  );
  app.use(`/${AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  return card;
}

function createExecutor(respond: AgentDefinition['respond']): AgentExecutor {
  return {
    async execute({ taskId, contextId, userMessage }, events): Promise<void> {
      const text = userMessage.parts
        .map(({ content }) => (content?.$case === 'text' ? content.value : ''))
        .join('\n');
      const working = { id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } };
      events.publish(AgentEvent.task(Task.fromJSON(working)));
      for (const line of respond(text)) {
        const artifact = { artifactId: randomUUID(), parts: [{ text: line }] };
        const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact });
        events.publish(AgentEvent.artifactUpdate(update));
      }
      const completed = { taskId, contextId, status: { state: 'TASK_STATE_COMPLETED' } };
      events.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(completed)));
      events.finished();
    },
    // Tasks complete synchronously, so there is nothing to cancel.
    cancelTask: () => Promise.resolve(),
  };
}
