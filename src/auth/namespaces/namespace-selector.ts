import { Injectable } from '@nestjs/common';
import { deduplicate } from '../../common/collections.js';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { ANONYMOUS_VIEWER, type Viewer } from '../../domain/agents/access.js';
import {
  ALL_NAMESPACES,
  DEFAULT_NAMESPACE,
  type NamespaceSelection,
} from '../../domain/agents/namespace.js';
import { canReadNamespace, TOKEN_HINT, type Caller } from '../caller.js';
import { READ } from '../scopes.js';
import { describeMissingNamespace, Namespaces } from './namespaces.js';

const FIELD = { field: 'namespace' };

/**
 * Authorises `?namespace=`, and returns the viewer that reads that namespace. Viewers are cached,
 * because the read caches compare them by identity.
 */
@Injectable()
export class NamespaceSelector {
  private selections = new WeakMap<Viewer, Map<string, Viewer>>();

  constructor(private readonly namespaces: Namespaces) {
    namespaces.store.on('change', () => (this.selections = new WeakMap()));
  }

  /** Returns a promise only if the namespace is unknown to this replica. */
  selectForCaller(
    caller: Caller,
    isRead: boolean,
    name = caller.namespace,
  ): Viewer | Promise<Viewer> {
    const viewer = (isRead && caller.impliedReader) || caller;
    if (name === DEFAULT_NAMESPACE && caller.namespace === name) return viewer;
    if (name === ALL_NAMESPACES && !isRead && !caller.isAdmin) return viewer;
    if (name !== ALL_NAMESPACES) assertAllowed(caller, isRead, name);

    const select = (): Viewer =>
      this.getSelections(viewer).getOrInsertComputed(name, () => ({
        ...viewer,
        selectedNamespaces: name === ALL_NAMESPACES ? listReadable(caller) : [name],
      }));
    if (name === ALL_NAMESPACES || this.namespaces.get(name)) return select();
    return this.namespaces.find(name).then((namespace) => {
      if (namespace) return select();
      const code = caller.isAdmin ? 'not_found' : 'namespace_forbidden';
      throw new Problem(code, describeMissingNamespace(name), FIELD);
    });
  }

  /** The error does not disclose whether the namespace exists. */
  selectForAnonymous(name = DEFAULT_NAMESPACE): Viewer {
    const viewer = this.findAnonymousViewer(name);
    if (viewer) return viewer;
    if (name !== DEFAULT_NAMESPACE && this.findAnonymousViewer(DEFAULT_NAMESPACE)) {
      const detail = `Cannot read namespace ${quote(name)} without a token. ${TOKEN_HINT}`;
      throw new Problem('namespace_forbidden', detail, FIELD);
    }
    const detail = `This route requires a token with the scope "${READ}". ${TOKEN_HINT}`;
    throw new Problem('token_required', detail);
  }

  private findAnonymousViewer(name: string): Viewer | undefined {
    if (name !== ALL_NAMESPACES && !this.namespaces.get(name)) return undefined;
    const viewer = this.getSelections(ANONYMOUS_VIEWER).getOrInsertComputed(name, () =>
      this.buildAnonymousViewer(name),
    );
    return viewer.selectedNamespaces.length > 0 ? viewer : undefined;
  }

  private buildAnonymousViewer(name: string): Viewer {
    const names = name === ALL_NAMESPACES ? this.namespaces.listAll().map(({ id }) => id) : [name];
    const listNames = (level: string): string[] =>
      names.filter((id) => this.namespaces.getAnonymousReads(id) === level);
    const [internal, publicOnly] = [listNames('internal'), listNames('public')];
    return {
      ...ANONYMOUS_VIEWER,
      canReadInternal: internal.length > 0,
      selectedNamespaces: [...internal, ...publicOnly],
      ...(internal.length > 0 && publicOnly.length > 0 && { publicOnlyNamespaces: publicOnly }),
    };
  }

  private getSelections(viewer: Viewer): Map<string, Viewer> {
    return this.selections.getOrInsertComputed(viewer, () => new Map());
  }
}

function assertAllowed(caller: Caller, isRead: boolean, name: string): void {
  const { isAdmin, namespace, readNamespaces } = caller;
  if (isRead ? canReadNamespace(caller, name) : isAdmin || name === namespace) return;
  const detail = isRead
    ? `Cannot read namespace ${quote(name)}: the credential may read only ${deduplicate([
        namespace,
        ...readNamespaces,
      ])
        .map((readable) => quote(readable))
        .join(', ')}.`
    : `Cannot write to namespace ${quote(name)}: the credential's namespace is "${namespace}".`;
  throw new Problem('namespace_forbidden', detail, FIELD);
}

function listReadable({ isAdmin, namespace, readNamespaces }: Caller): NamespaceSelection {
  return isAdmin ? ALL_NAMESPACES : deduplicate([namespace, ...readNamespaces]).sort();
}
