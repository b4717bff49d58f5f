import type { VNode } from 'preact';
import type { Finding } from '../api/types.js';
import { capitalise } from '../format.js';
import { Badge, type Tone } from './badges.js';
import { Empty } from './page.js';

const TONES: Record<Finding['severity'], Tone> = { error: 'bad', warning: 'warn', info: 'info' };

export function Findings({ findings }: { findings: Finding[] }): VNode {
  if (findings.length === 0)
    return <Empty icon="healthy" title="Nothing to report about this card" />;
  return (
    <ul class="rows">
      {findings.map(({ severity, code, path, message }, index) => (
        <li key={index} class="finding">
          <span>
            <Badge tone={TONES[severity]}>{capitalise(severity)}</Badge>
          </span>
          <div>
            <p>{message}</p>
            <p class="muted mono small">{[code, path].filter(Boolean).join(' · ')}</p>
          </div>
        </li>
      ))}
    </ul>
  );
}
