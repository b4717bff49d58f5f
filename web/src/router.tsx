import type { ComponentChildren, VNode } from 'preact';
import { Store, useStore } from './store.js';

/** Resolved once, because the page's <base> is relative to the initial URL. */
export const UI_ROOT = new URL(document.baseURI);
document.querySelector('base')?.setAttribute('href', UI_ROOT.href);

export interface Route {
  /** The path below /ui/. */
  segments: string[];
  query: URLSearchParams;
}

const parseCurrentRoute = (): Route => ({
  segments: location.pathname.slice(UI_ROOT.pathname.length).split('/').filter(Boolean),
  query: new URLSearchParams(location.search),
});

export const route = new Store(parseCurrentRoute());
addEventListener('popstate', () => route.set(parseCurrentRoute()));

export function useRoute(): Route {
  return useStore(route);
}

/** `to` is relative to /ui/. */
export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', new URL(`./${to}`, UI_ROOT));
  route.set(parseCurrentRoute());
}

/** Returns the current route with `changes` applied to its query. An empty value deletes a parameter. */
export function withQuery(changes: Record<string, string> = {}): string {
  const { segments, query } = route.value;
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return segments.join('/') + (next.size > 0 ? `?${next.toString()}` : '');
}

export function setQuery(changes: Record<string, string>): void {
  navigate(withQuery(changes), { replace: true });
}

interface LinkProps {
  to: string;
  class?: string;
  isCurrent?: boolean;
  children: ComponentChildren;
}

/** The only link that is built from data. `to` is always resolved as a relative URL. */
export function Link({ to, isCurrent, ...rest }: LinkProps): VNode {
  const handleClick = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return (
    <a
      href={`./${to}`}
      aria-current={isCurrent ? 'page' : undefined}
      onClick={handleClick}
      {...rest}
    />
  );
}
