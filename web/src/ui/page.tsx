import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Resource } from '../api/use-resource.js';
import { Link } from '../router.js';
import type { Tone } from './badges.js';
import { Icon, type IconName } from './icon.js';

interface TitleProps {
  title: string;
  children?: ComponentChildren;
}

const ICON_BY_TONE: Record<Tone, IconName> = {
  good: 'healthy',
  bad: 'unhealthy',
  warn: 'warning',
  info: 'info',
  plain: 'info',
};

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Rollcall`;
  }, [title]);
}

export function PageHeader({
  title,
  lead,
  children,
}: TitleProps & { lead: ComponentChildren }): VNode {
  useTitle(title);
  return (
    <header class="page-header">
      <div>
        <h1>{title}</h1>
        <p class="muted">{lead}</p>
      </div>
      {children && <div class="actions">{children}</div>}
    </header>
  );
}

export function Panel({
  title,
  aside,
  children,
}: TitleProps & { aside?: ComponentChildren }): VNode {
  return (
    <section class="panel">
      <header class="panel-header">
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={ICON_BY_TONE[tone]} />
      <div>{children}</div>
    </div>
  );
}

export function Empty({ icon, title, children }: TitleProps & { icon: IconName }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <p class="empty-title">{title}</p>
      {children}
    </div>
  );
}

export function Skeleton(): VNode {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Renders the data of `resource`, its loading state or its error. */
export function Loaded<T>({
  resource: { data, error, reload },
  children,
}: {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  if (data !== undefined) {
    return (
      <>
        {error && <Notice tone="warn">This may be out of date. {error.message}</Notice>}
        {children(data)}
      </>
    );
  }
  if (!error) return <Skeleton />;
  return (
    <Empty icon="warning" title="This could not be loaded">
      <p role="alert">{error.message}</p>
      <button class="button" onClick={reload}>
        Try again
      </button>
    </Empty>
  );
}

export interface Tab {
  to: string;
  label: string;
  count?: number;
  isCurrent: boolean;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <Link key={tab.to} to={tab.to} isCurrent={tab.isCurrent}>
          {tab.label}
          {tab.count ? <span class="count">{tab.count}</span> : null}
        </Link>
      ))}
    </nav>
  );
}

/** Omits `items` that have a falsy value. */
export function DescriptionList({ items }: { items: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(items)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
