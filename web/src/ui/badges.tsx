import type { ComponentChildren, VNode } from 'preact';
import type { Status, TrustState } from '../api/types.js';
import { capitalise } from '../format.js';
import { Link } from '../router.js';
import { Icon, type IconName } from './icon.js';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'plain';

/** In display order. */
export const STATUS_TONES: Record<Status, Tone> = {
  healthy: 'good',
  unhealthy: 'bad',
  unknown: 'warn',
  draining: 'info',
  offline: 'plain',
};
export const TRUST_TONES: Record<TrustState, Tone> = {
  verified: 'good',
  partial: 'info',
  untrusted: 'warn',
  unsigned: 'plain',
};

export function Badge({
  tone,
  icon,
  children,
}: {
  tone: Tone;
  icon?: IconName;
  children: ComponentChildren;
}): VNode {
  return (
    <span class={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

export function StatusBadge({ status }: { status: Status }): VNode {
  return (
    <Badge tone={STATUS_TONES[status]} icon={status}>
      {capitalise(status)}
    </Badge>
  );
}

export function TrustMark({ trust }: { trust: TrustState }): VNode {
  return (
    <span class={`mark ${TRUST_TONES[trust]}`}>
      <Icon name={trust} />
      {capitalise(trust)}
    </span>
  );
}

export function Chips({ items }: { items: string[] }): VNode {
  return (
    <span class="chips">
      {items.map((item) => (
        <span key={item} class="chip">
          {item}
        </span>
      ))}
    </span>
  );
}

export function CapabilityLinks({ names }: { names: string[] }): VNode {
  return (
    <span class="chips">
      {names.map((name) => (
        <Link key={name} class="chip" to={`?capability=${name}`}>
          {name}
        </Link>
      ))}
    </span>
  );
}
