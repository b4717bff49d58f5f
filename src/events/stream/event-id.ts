import { getViewerKey, type Viewer } from '../../domain/agents/access.js';
import { sha256 } from '../../common/text.js';
import type { Position } from '../../platform/change-log/change.js';
import { formatPosition, parsePosition } from '../../platform/change-log/read.js';

const VIEW_HASH_LENGTH = 16;

export interface EventId {
  position: Position;
  /** Absent from the ids that release 0.1.0 issued. */
  viewHash?: string;
}

/** Identifies the permissions and the query string of a watch. It is the same on every replica. */
export function hashView(viewer: Viewer, url: string): string {
  const parameters = new URLSearchParams(/\?.*/s.exec(url)?.[0]);
  parameters.sort();
  return sha256(getViewerKey(viewer) + parameters.toString()).slice(0, VIEW_HASH_LENGTH);
}

export function formatEventId(position: Position, viewHash: string): string {
  return `${formatPosition(position)}.${viewHash}`;
}

export function parseEventId(id: string): EventId | undefined {
  const [encodedPosition = '', viewHash] = id.split('.', 2);
  const position = parsePosition(encodedPosition);
  return position && { position, viewHash };
}
