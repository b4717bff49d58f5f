import { Injectable } from '@nestjs/common';
import type { z } from 'zod';
import { canView, ANONYMOUS_VIEWER, type Viewer } from '../../domain/agents/access.js';
import type { CardRecord } from '../../domain/agents/agent.js';
import { ALL_NAMESPACES, getNamespace } from '../../domain/agents/namespace.js';
import { REGISTRY_TYPE } from '../../domain/ard/vocabulary.js';
import { Batcher } from '../../common/batcher.js';
import { TopK } from '../../common/top-k.js';
import { deduplicate } from '../../common/collections.js';
import { forEachYielding, TimeSlice } from '../../common/time-slice.js';
import { compareText, truncate } from '../../common/text.js';
import { Settings } from '../../platform/config/settings.js';
import { Database } from '../../platform/database/database.js';
import { AgentRegistry } from '../../registry/agent-registry.js';
import type { AgentView } from '../../registry/agent-view.js';
import { matchAgent, type Match } from '../../registry/match.js';
import { withEtag, type EtagBody } from '../../platform/http/etag-body.js';
import { readPassagesOffloaded } from '../../domain/cards/passages.js';
import { readAllCards } from '../../registry/cards.repository.js';
import { ArdEntries } from './ard-entries.js';
import type { ArdEntry, manifestSchema } from './ard.schemas.js';
import { buildIdentifier } from './identifiers.js';

const MAX_AGENTS = 10_000;
const MAX_CHARACTERS = 8 * 1024 * 1024;
const MAX_QUEUED_REQUESTS = 1000;
/** ARD recommends from two to five. */
const MIN_EXAMPLES = 2;
const MAX_EXAMPLES = 5;
const MAX_EXAMPLE_LENGTH = 200;
const PUBLIC_VIEWER: Viewer = { ...ANONYMOUS_VIEWER, selectedNamespaces: ALL_NAMESPACES };

/**
 * Builds the manifest for crawlers. It lists this registry and the public agents of one namespace,
 * regardless of the caller.
 */
@Injectable()
export class ManifestService {
  private readonly examples = new WeakMap<CardRecord, string[]>();
  /** By namespace. */
  private readonly cachedBodies = new Map<string, EtagBody>();
  private changeCount = 0;
  private readonly builds = new Batcher<string, EtagBody>(
    async (namespaces) => {
      const bodies = new Map<string, EtagBody>();
      for (const namespace of new Set(namespaces)) {
        const { changeCount } = this;
        const body = this.cachedBodies.get(namespace) ?? (await this.buildManifest(namespace));
        if (changeCount === this.changeCount) this.cachedBodies.set(namespace, body);
        bodies.set(namespace, body);
      }
      return namespaces.map((namespace) => bodies.get(namespace) as EtagBody);
    },
    { maxBatchWeight: MAX_QUEUED_REQUESTS, maxQueueSize: MAX_QUEUED_REQUESTS },
  );

  constructor(
    private readonly settings: Settings,
    private readonly database: Database,
    private readonly entries: ArdEntries,
    registry: AgentRegistry,
  ) {
    registry.on('load', () => {
      this.cachedBodies.clear();
      this.changeCount++;
    });
    registry.on('change', ({ change, before, after }) => {
      if (![before, after].some((view) => view && canView(PUBLIC_VIEWER, view.agent))) return;
      this.cachedBodies.delete(getNamespace(change.subject));
      this.changeCount++;
    });
  }

  async getManifest(namespace: string): Promise<EtagBody> {
    return this.cachedBodies.get(namespace) ?? this.builds.add(namespace);
  }

  private async buildManifest(namespace: string): Promise<EtagBody> {
    const viewer = { ...PUBLIC_VIEWER, selectedNamespaces: [namespace] };
    const topK = new TopK<AgentView>(MAX_AGENTS, (a, b) => compareText(a.agent.id, b.agent.id));
    let total = 0;
    await forEachYielding(await this.entries.listCandidates({ viewer, filter: {} }), (view) => {
      // Imported agents are excluded. Otherwise registries that import each other's manifests would
      // re-import them indefinitely.
      if (view.agent.origin) return;
      total++;
      topK.add(view);
    });
    const matches = topK.toSorted().flatMap((view) => matchAgent(view, viewer, {}) ?? []);
    await this.readExamples(matches.filter(({ card }) => !this.examples.has(card)));

    const agentEntries: string[] = [];
    const slice = new TimeSlice();
    let characterCount = 0;
    for (const match of matches) {
      const json = JSON.stringify(this.buildAgentEntry(match));
      if ((characterCount += json.length) > MAX_CHARACTERS) break;
      agentEntries.push(json);
      if (slice.isExpired) await slice.yieldToEventLoop();
    }
    const head: Omit<z.infer<typeof manifestSchema>, 'entries'> = {
      specVersion: '1.0',
      host: { displayName: 'Rollcall', documentationUrl: `${this.settings.publicUrl}/docs` },
    };
    const allEntries = [
      JSON.stringify(this.buildRegistryEntry(total - agentEntries.length)),
      ...agentEntries,
    ];
    return withEtag(`${JSON.stringify(head).slice(0, -1)},"entries":[${allEntries.join(',')}]}`);
  }

  private async readExamples(matches: Match[]): Promise<void> {
    const slice = new TimeSlice();
    for await (const [{ card }, { text }] of readAllCards(this.database, matches)) {
      const passages = await readPassagesOffloaded(text);
      // Each skill's first example comes before any skill's second.
      const examples = deduplicate([
        ...passages.flatMap((passage) => passage.examples.slice(0, 1)),
        ...passages.flatMap((passage) => passage.examples),
      ]);
      this.examples.set(
        card,
        examples
          .slice(0, MAX_EXAMPLES)
          .map((example) => truncate(example, MAX_EXAMPLE_LENGTH).toWellFormed()),
      );
      if (slice.isExpired) await slice.yieldToEventLoop();
    }
  }

  private buildAgentEntry(match: Match): ArdEntry {
    const examples = this.examples.get(match.card) ?? [];
    const representativeQueries = examples.length >= MIN_EXAMPLES ? examples : undefined;
    return { ...this.entries.buildEntry(match), representativeQueries };
  }

  private buildRegistryEntry(unlistedAgents: number): ArdEntry {
    return {
      // An agent id cannot contain an underscore, so this cannot collide with one.
      identifier: buildIdentifier(this.entries.publisher, 'rollcall_registry'),
      displayName: 'Rollcall',
      type: REGISTRY_TYPE,
      url: this.entries.baseUrl,
      description: 'Searches the A2A agents of this registry.',
      representativeQueries: ['find an agent for a task', 'list the A2A agents that are up'],
      metadata: { unlistedAgents },
    };
  }
}
