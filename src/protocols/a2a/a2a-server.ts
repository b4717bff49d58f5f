import { randomUUID } from 'node:crypto';
import { AgentCard, Message, type SendMessageRequest } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import {
  A2A_ERROR_CODE,
  ContentTypeNotSupportedError,
  RequestMalformedError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import {
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
  validateVersion,
} from '@a2a-js/sdk/server';
import { z } from 'zod';
import { isObject, type Json } from '../../domain/cards/document.js';
import { isClientError, Problem } from '../../common/problem.js';
import {
  findArgumentsSchema,
  markUntrusted,
  summariseAgents,
  toParameters,
} from '../llm-format.js';
import type { AgentsPage } from '../../search/capability/list.schemas.js';
import { validate } from '../../platform/http/validation.js';
import type { Logger } from '../../platform/telemetry/logger.js';
import { LEGACY_VERSION } from './own-card.js';

/**
 * JSON-RPC 2.0, section 4. The SDK would report an invalid envelope as invalid params, and echo an
 * id of any type.
 */
const envelopeSchema = z.looseObject({
  jsonrpc: z.literal('2.0'),
  method: z.string().min(1),
  id: z.union([z.string(), z.int()]).nullish(),
});

export interface A2aContext {
  card: object;
  /** `GET /agents`, as this caller. */
  findAgents(parameters: object): Promise<AgentsPage>;
  logger: Logger;
}

/** Handles one JSON-RPC request. */
export async function serveA2a(body: Json, version: string, context: A2aContext): Promise<object> {
  const request = envelopeSchema.safeParse(body).data;
  if (!request) {
    const message = 'Send one JSON-RPC 2.0 request, with "jsonrpc", "method" and "id".';
    return { jsonrpc: '2.0', id: null, error: { code: A2A_ERROR_CODE.INVALID_REQUEST, message } };
  }

  const card = AgentCard.fromJSON(context.card);
  const handler = new FindAgentsHandler(card, context);
  const isLegacy = version === LEGACY_VERSION;
  try {
    validateVersion(version, card, 'JSONRPC');
    const Transport = isLegacy ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler;
    const callContext = new ServerCallContext({ requestedVersion: version });
    const response = await new Transport(handler).handle(request, callContext);
    if (Symbol.asyncIterator in response)
      throw new UnsupportedOperationError('Rollcall does not support streaming.');
    // The SDK does not validate the types of params, and reports the resulting exception as an
    // internal error.
    const { code } = (response.error ?? {}) as { code?: number };
    if (code === A2A_ERROR_CODE.INTERNAL_ERROR && !handler.hasFailed)
      throw new RequestMalformedError('A member of the params is missing or has the wrong type.');
    return response;
  } catch (cause) {
    const error = isLegacy
      ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(cause)
      : JsonRpcTransportHandler.mapToJSONRPCError(cause);
    return { jsonrpc: '2.0', id: request.id ?? null, error };
  }
}

/**
 * Responds with a message and creates no task, so any replica can handle a request. The SDK rejects
 * all other operations.
 */
class FindAgentsHandler extends DefaultRequestHandler {
  /** True if `findAgents` failed with a server error. */
  hasFailed = false;

  constructor(
    card: AgentCard,
    private readonly context: A2aContext,
  ) {
    const rejectUnsupported = (): Promise<void> => Promise.reject(new UnsupportedOperationError());
    super(card, new InMemoryTaskStore(), {
      execute: rejectUnsupported,
      cancelTask: rejectUnsupported,
    });
  }

  override async sendMessage({ message }: SendMessageRequest): Promise<Message> {
    if (!message) throw new RequestMalformedError('The request has no message.');
    if (message.taskId)
      throw new TaskNotFoundError('message.taskId is not supported: Rollcall creates no tasks.');
    const summaries = summariseAgents(await this.findAgents(message));
    return Message.fromJSON({
      messageId: randomUUID(),
      contextId: message.contextId || randomUUID(),
      role: 'ROLE_AGENT',
      parts: [
        { text: markUntrusted(JSON.stringify(summaries)), mediaType: 'text/plain' },
        { data: summaries, mediaType: 'application/json' },
      ],
    });
  }

  private async findAgents(message: Message): Promise<AgentsPage> {
    const input = getArguments(message);
    try {
      return await this.context.findAgents(toParameters(validate(findArgumentsSchema, input)));
    } catch (error) {
      if (isClientError(error)) throw new RequestMalformedError(error.message);
      this.hasFailed = true;
      if (error instanceof Problem) throw error;
      this.context.logger.error({ err: error }, 'An A2A request failed');
      throw new Error("Internal error. The cause is in the server's log.");
    }
  }
}

/** Text parts are the query, and data parts the other arguments. */
function getArguments({ parts }: Message): object {
  const texts: string[] = [];
  const data: object[] = [];
  for (const { content } of parts) {
    if (content?.$case === 'text') texts.push(content.value);
    else if (content?.$case === 'data' && isObject(content.value as Json))
      data.push(content.value as object);
    else throw new ContentTypeNotSupportedError('Send text, or data that is a JSON object.');
  }
  const query = texts.join('\n').trim();
  if (!query && data.length === 0)
    throw new RequestMalformedError('Describe a task in a text part, or send a data part.');
  return Object.assign(query ? { query } : {}, ...data) as object;
}
