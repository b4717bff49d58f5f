import type { Connection } from 'pg';

const BOUND_MECHANISM = 'SCRAM-SHA-256-PLUS';

/**
 * Fails `connection`, before a password is sent, unless it authenticates with channel binding. pg
 * only prefers channel binding. Call this before connecting, so that these listeners run first.
 */
export function requireChannelBinding(connection: Connection): void {
  let isBound = false;
  const rejectUnbound = (): void => {
    if (isBound) return;
    // The server's next message may be in the same packet, and would complete the connection.
    connection.removeAllListeners('readyForQuery');
    connection.stream.destroy(
      new Error(`channel_binding is require, but the server does not use ${BOUND_MECHANISM}.`),
    );
  };
  connection
    .on('authenticationCleartextPassword', rejectUnbound)
    .on('authenticationMD5Password', rejectUnbound)
    .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      if (!mechanisms.includes(BOUND_MECHANISM)) rejectUnbound();
    })
    .on('authenticationSASLFinal', () => (isBound = !connection.stream.destroyed))
    .on('authenticationOk', rejectUnbound);
}
