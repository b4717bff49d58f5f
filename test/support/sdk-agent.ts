import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import { AgentCard } from '@a2a-js/sdk';
import { LegacyA2AService, legacyGrpcService } from '@a2a-js/sdk/compat/v0_3/server/grpc';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import express from 'express';
import { buildCard } from './cards.js';

/** Starts an agent on the official SDK that serves every binding in 1.0, and in 0.3 if `withLegacy`. */
export async function startSdkAgent({ withLegacy }: { withLegacy: boolean }) {
  const seen = { tasksStarted: 0, tenants: [] as (string | undefined)[] };
  const store = new InMemoryTaskStore();
  const load = store.load.bind(store);
  store.load = (id, context) => {
    seen.tenants.push(context.tenant);
    return load(id, context);
  };
  const supportedInterfaces = ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((protocolBinding) =>
    (withLegacy ? ['1.0', '0.3'] : ['1.0']).map((protocolVersion) => ({
      url: 'http://127.0.0.1/',
      protocolBinding,
      protocolVersion,
    })),
  );
  const requestHandler = new DefaultRequestHandler(
    AgentCard.fromJSON(buildCard('sdk', { supportedInterfaces })),
    store,
    {
      execute: () => {
        seen.tasksStarted++;
        return Promise.resolve();
      },
      cancelTask: () => Promise.resolve(),
    },
  );
  const options = {
    requestHandler,
    userBuilder: UserBuilder.noAuthentication,
    legacyCompat: { enabled: withLegacy },
  };

  const http = express()
    .use('/rpc', jsonRpcHandler(options))
    .use('/rest', restHandler(options))
    .listen(0, '127.0.0.1');
  await once(http, 'listening');
  const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;

  const grpc = new Server();
  grpc.addService(A2AService, grpcService(options));
  if (withLegacy) grpc.addService(LegacyA2AService, legacyGrpcService(options));
  const grpcPort = await promisify(grpc.bindAsync.bind(grpc))(
    '127.0.0.1:0',
    ServerCredentials.createInsecure(),
  );

  return {
    seen,
    urls: {
      JSONRPC: `${origin}/rpc`,
      'HTTP+JSON': `${origin}/rest`,
      GRPC: `127.0.0.1:${grpcPort}`,
    },
    stop() {
      http.close().closeAllConnections();
      grpc.forceShutdown();
    },
  };
}
