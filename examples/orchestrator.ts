// Finds an agent by capability, sends it a message and streams the response:
//   node --import tsx examples/orchestrator.ts code-review 'var a = eval(b)'
// Without a message argument, it sends each line of standard input.
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { SendMessageRequest, type Part, type StreamResponse } from '@a2a-js/sdk';
import { RollcallError, view } from 'a2a-rollcall/client';
import { AgentPool } from 'a2a-rollcall/client/a2a';

const [capability = 'code-review', message] = process.argv.slice(2);

// The view tracks registry changes, and the pool fails over when an instance is unreachable.
const agents = view(capability);
const pool = new AgentPool(agents);

try {
  for await (const text of message ? [message] : createInterface(process.stdin))
    await sendText(text);
} catch (error) {
  console.error(error instanceof RollcallError ? error.message : error);
  process.exitCode = 1;
} finally {
  agents.close();
}

function sendText(text: string): Promise<void> {
  const request = SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] },
  });
  return pool.call(async (client, { agent, url }) => {
    for await (const event of client.sendMessageStream(request)) {
      for (const { content } of getResponseParts(event)) {
        if (content?.$case === 'text') console.log(content.value);
      }
    }
    console.log(`(answered by ${agent.id} at ${url})`);
  });
}

function getResponseParts({ payload }: StreamResponse): Part[] {
  if (payload?.$case === 'artifactUpdate') return payload.value.artifact?.parts ?? [];
  if (payload?.$case === 'task') return payload.value.artifacts.flatMap(({ parts }) => parts);
  return payload?.$case === 'message' ? payload.value.parts : [];
}
