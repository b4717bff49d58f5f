import { Command } from 'commander';
import { printDiagnostic } from './output.js';
import { getClient } from './registry.js';

export function mcpCommand(): Command {
  return new Command('mcp')
    .description('serve the MCP tools on standard input and output, for an IDE')
    .action(serveMcpOverStdio);
}

/** Sends no request until a tool is called, so that it starts while the registry is down. */
async function serveMcpOverStdio(): Promise<void> {
  const [{ serveStdio }, { createMcpServer }, { createApiBackend }] = await Promise.all([
    import('@modelcontextprotocol/server/stdio'),
    import('../protocols/mcp/mcp-tools.js'),
    import('./mcp-backend.js'),
  ]);
  const backend = createApiBackend(getClient());
  serveStdio(() => createMcpServer(backend), {
    onerror: ({ message }) => printDiagnostic(`rollcall: ${message}`),
  });
}
