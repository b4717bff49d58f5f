import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import type { Api } from './api.js';

export interface WatchEvent {
  event: string;
  id?: string;
  data: ReturnType<typeof JSON.parse>;
}

/** A client of `GET /events` that records every event, and applies each to `view`. */
export class Watcher {
  readonly events: WatchEvent[] = [];
  view = new Map<string, { id: string }>();
  lastEventId?: string;
  response?: IncomingMessage;
  isOpen = false;
  onEvent?: (event: WatchEvent) => void;
  private snapshot: { id: string }[] = [];

  /** Resolves at the first heartbeat, which follows the backlog. Resumes from `lastEventId`, if set. */
  connect(api: Api, query = ''): Promise<this> {
    const headers = {
      ...(api.token && { authorization: `Bearer ${api.token}` }),
      ...(this.lastEventId && { 'last-event-id': this.lastEventId }),
    };
    this.snapshot = [];
    return new Promise((resolve, reject) => {
      get(`${api.url}/events?${query}`, { headers, agent: false }, (response) => {
        if (response.statusCode !== 200) reject(new Error(`HTTP ${response.statusCode}`));
        this.response = response;
        this.isOpen = true;
        response.on('close', () => {
          if (this.response === response) this.isOpen = false;
          reject(new Error('The stream closed'));
        });
        let fields: Record<string, string> = {};
        const lines = createInterface(response).on('error', reject);
        lines.on('line', (line) => {
          if (this.response !== response) return;
          const [, name = '', value = ''] = /^(\w+): (.*)/s.exec(line) ?? [];
          if (line) fields[name] = value;
          else if (fields.event)
            this.applyEvent({
              event: fields.event,
              id: fields.id,
              data: JSON.parse(fields.data ?? ''),
            });
          if (!line && fields.event === 'heartbeat') resolve(this);
          if (!line) fields = {};
        });
      }).on('error', reject);
    });
  }

  /** The name and subject of each event except heartbeats. */
  get summary(): string[] {
    return this.events
      .filter(({ event }) => event !== 'heartbeat')
      .map(
        ({ event, data }) => `${event} ${String(data.agents?.length ?? data.id ?? data.reason)}`,
      );
  }

  close(): void {
    this.response?.destroy();
    this.response = undefined;
    this.isOpen = false;
  }

  private applyEvent(received: WatchEvent): void {
    const { event, id, data } = received;
    this.events.push(received);
    this.lastEventId = id ?? this.lastEventId;
    if (event === 'put') this.view.set(data.id, data);
    if (event === 'remove') this.view.delete(data.id);
    if (event === 'snapshot') {
      this.snapshot.push(...data.agents);
      if (!data.more)
        this.view = new Map(this.snapshot.splice(0).map((entry) => [entry.id, entry]));
    }
    this.onEvent?.(received);
  }
}
