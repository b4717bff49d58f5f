import pMap from 'p-map';
import { selectLatest } from '../../domain/ard/versions.js';
import {
  AGENT_CARD_TYPE,
  CATALOG_TYPE,
  toCanonicalIdentifier,
} from '../../domain/ard/vocabulary.js';
import { toAgentId } from '../../domain/cards/names.js';
import { getErrorMessage } from '../../common/problem.js';
import { quote } from '../../common/text.js';
import { TimeSlice } from '../../common/time-slice.js';
import {
  discoverManifests,
  lookUpManifest,
  toManifest,
  type Lookup,
  type Manifest,
} from './manifest-discovery.js';
import {
  getEntryUrl,
  loadCard,
  parseEntry,
  selectLatestEntry,
  type Entry,
} from './manifest-entries.js';
import type { SourceHttp } from './source-http.js';
import {
  assertAgentCountWithinLimit,
  MAX_AGENTS_PER_SOURCE,
  type Catalog,
  type RemoteAgent,
  type SkippedEntry,
} from './source.js';

const MAX_NESTED_CATALOGS = 50;
/** An agent may have an entry for each version, in each document. */
const MAX_CARD_ENTRIES = 5 * MAX_AGENTS_PER_SOURCE;
const SELECTION_CONCURRENCY = 16;

/** Reads the A2A agents of a site or manifest, and of its nested catalogs. */
export async function readManifest(http: SourceHttp): Promise<Catalog> {
  const traversal = new Traversal(http);
  await traversal.run();
  const selections = await pMap(
    traversal.entriesByIdentifier.values(),
    (entries) => selectLatestEntry(http, entries),
    { concurrency: SELECTION_CONCURRENCY },
  );
  const agents = selections.map(({ latest, skipped }) => {
    const isPartial = traversal.failures.length > 0 || skipped.some((entry) => !entry.isExpected);
    return toRemoteAgent(http, latest, isPartial);
  });
  // Many sites serve the same document at both well-known paths.
  const skipped = new Map(
    [traversal, ...selections]
      .flatMap((result) => result.skipped)
      .map((entry) => [`${entry.name} ${entry.reason}`, entry]),
  );
  const isComplete = traversal.skipped.every(({ isExpected }) => isExpected);
  return { agents, isComplete, skipped: [...skipped.values()] };
}

/** Collects the card entries of all documents of a source, breadth first. */
class Traversal {
  readonly entriesByIdentifier = new Map<string, [Entry, ...Entry[]]>();
  readonly skipped: SkippedEntry[] = [];
  /** The error messages of the documents that could not be read. */
  readonly failures: string[] = [];

  private readonly manifests: Manifest[] = [];
  private readonly visitedUrls = new Set<string>();
  private nestedCatalogCount = 0;
  private cardEntryCount = 0;

  constructor(private readonly http: SourceHttp) {}

  /** Throws if no document is found, or if one fails and the others list no agent. */
  async run(): Promise<void> {
    const lookups = await discoverManifests(this.http);
    if (lookups.every(({ status }) => status !== 'found'))
      throw new Error(lookups.flatMap(describeProblem).join('; '));
    for (const lookup of lookups) {
      // A page links to a well-known path without the query of the source's URL.
      if (lookup.url !== this.http.base) this.visitedUrls.add(withoutQuery(lookup.url));
      this.visitedUrls.add(lookup.url.href);
      this.addLookup(lookup);
    }

    const slice = new TimeSlice();
    for (const { entries, url } of this.manifests) {
      for (const entry of entries) {
        if (slice.isExpired) await slice.yieldToEventLoop();
        await this.addEntry(parseEntry(entry, url), url);
      }
    }
    if (this.failures.length > 0 && this.entriesByIdentifier.size === 0)
      throw new Error(this.failures.join('; '));
  }

  private addLookup(lookup: Lookup): void {
    if (lookup.status === 'failed') this.addFailure(withoutQuery(lookup.url), lookup.reason);
    if (lookup.status !== 'found') return;
    this.visitedUrls.add(lookup.manifest.url.href);
    this.manifests.push(lookup.manifest);
  }

  private addFailure(name: string, reason: string): void {
    this.failures.push(`${name}: ${reason}`);
    this.skipped.push({
      name,
      reason: `Cannot read the document, so no agent is removed: ${reason}`,
    });
  }

  private async addEntry(entry: Entry, base: URL): Promise<void> {
    const { name, type, unlistedAgentCount } = entry;
    if (type === AGENT_CARD_TYPE) return this.addCardEntry(entry);
    if (type === CATALOG_TYPE) return this.addCatalogEntry(entry, base);
    if (unlistedAgentCount > 0) {
      this.skipped.push({ name, reason: `The manifest omits ${unlistedAgentCount} agents.` });
    } else if (type) {
      const reason = `The type ${quote(type)} is not that of an A2A card.`;
      this.skipped.push({ name, reason, isExpected: true });
    } else {
      this.skipped.push({ name, reason: 'The entry has no "type".' });
    }
  }

  private addCardEntry(entry: Entry): void {
    if (++this.cardEntryCount > MAX_CARD_ENTRIES)
      throw new Error(`The source has more than ${MAX_CARD_ENTRIES} entries for A2A cards.`);
    const identifier = toCanonicalIdentifier(entry.name);
    const entries = this.entriesByIdentifier.get(identifier);
    if (entries) entries.push(entry);
    else assertAgentCountWithinLimit(this.entriesByIdentifier.set(identifier, [entry]).size);
  }

  private async addCatalogEntry(entry: Entry, base: URL): Promise<void> {
    if (!entry.data && entry.url) {
      if (this.visitedUrls.has(entry.url)) return;
      this.visitedUrls.add(entry.url);
    }
    if (++this.nestedCatalogCount > MAX_NESTED_CATALOGS)
      throw new Error(`The manifest has more than ${MAX_NESTED_CATALOGS} nested catalogs.`);
    try {
      if (entry.data) this.manifests.push(toManifest(entry.data, base));
      else this.addLookup(await lookUpManifest(this.http, getEntryUrl(entry)));
    } catch (error) {
      this.addFailure(entry.name, getErrorMessage(error));
    }
  }
}

/** `isPartial` is true if a document or card that could not be read may have a later version. */
function toRemoteAgent(http: SourceHttp, entry: Entry, isPartial: boolean): RemoteAgent {
  return {
    // The part of urn:air:<publisher>:<name>[:<kind>] after the publisher.
    id: toAgentId(entry.name.replace(/^urn:air?:[^:]+:/, '')),
    name: entry.name,
    visibility: 'public',
    async fetchInstances(_, importedVersion) {
      const instance = await loadCard(http, entry);
      const { version } = instance.card.profile;
      if (
        isPartial &&
        selectLatest([{ version }, { version: importedVersion }]).version !== version
      )
        throw new Error(
          `Version ${quote(version)} is older than the imported one, whose entry could not be read.`,
        );
      return [instance];
    },
  };
}

function describeProblem(lookup: Lookup): string[] {
  return lookup.status === 'found' ? [] : [`${withoutQuery(lookup.url)}: ${lookup.reason}`];
}

function withoutQuery({ origin, pathname }: URL): string {
  return origin + pathname;
}
