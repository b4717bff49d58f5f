import type { TLSSocket } from 'node:tls';
import { LRUCache } from 'lru-cache';

/** A resumed handshake presents no certificate, so a full one is forced after this time. */
export const MAX_SESSION_AGE_MS = 3 * 60_000;
/** Spreads the full handshakes of origins that were first contacted at the same time. */
const AGE_JITTER_FRACTION = 1 / 3;
/** A session contains the server's certificate, and takes 1 to 3 KB. */
const MAX_CACHE_BYTES = 32 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 400;

export interface CachedSession {
  session: Buffer;
  /** A `performance.now()` timestamp, which a resumed handshake does not extend. */
  expiresAt: number;
}

/** The latest TLS session of each server. */
export class TlsSessionCache {
  private readonly sessions = new LRUCache<string, CachedSession>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: ({ session }) => session.length + ENTRY_OVERHEAD_BYTES,
  });

  get(key: string): CachedSession | undefined {
    const cached = this.sessions.get(key);
    return cached && cached.expiresAt > performance.now() ? cached : undefined;
  }

  /** Stores the sessions of `socket`, whose handshake offers `offered`. */
  collect(key: string, socket: TLSSocket, offered: CachedSession | undefined): void {
    let expiresAt =
      performance.now() + MAX_SESSION_AGE_MS * (1 - AGE_JITTER_FRACTION * Math.random());
    // A session that may have made the handshake fail is not offered again.
    const evictSession = (): void => void this.sessions.delete(key);
    socket.once('error', evictSession).once('secureConnect', () => {
      socket.off('error', evictSession);
      if (offered && socket.isSessionReused()) expiresAt = offered.expiresAt;
    });
    // Node emits `session` only after `secureConnect`, when it has verified the server.
    socket.on('session', (session) => this.sessions.set(key, { session, expiresAt }));
  }
}
