import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { Attestation } from '../domain/agents/agent.js';
import { updateAttestations } from '../domain/agents/trust.js';
import type { Card } from '../domain/cards/card.js';
import { deduplicate } from '../common/collections.js';
import { Problem } from '../common/problem.js';
import { Scheduler } from '../platform/scheduler/scheduler.js';
import { LogFollower } from '../platform/change-log/log-follower.js';
import { Replicas } from '../platform/cluster/replicas.js';
import { AgentWriter } from '../registry/agent-writer.js';
import { CardStore } from '../registry/card-store.js';
import { AgentRegistry } from '../registry/agent-registry.js';
import type { AgentView } from '../registry/agent-view.js';
import { Reconciler, type Derivation } from '../registry/reconciler.js';
import { readKeyReferencesOffloaded } from '../domain/signatures/signature-entries.js';
import { describeFailure } from '../domain/signatures/trust.js';
import { verifyCardOffloaded } from '../domain/signatures/verify-card.js';
import { KeyRefresher } from './key-refresher.js';
import { Keyring } from './signer.js';
import { SignersService } from './signers.service.js';

const EXPIRY_CHECK_INTERVAL_MS = 500;

/** Verifies a card on arrival, and again only when the keys that it references have changed. */
@Injectable()
export class CardVerifier implements Derivation {
  readonly name = 'reverify cards';
  private readonly reconciler: Reconciler;
  private keyring = new Keyring([], 0);

  constructor(
    private readonly signers: SignersService,
    private readonly keyRefresher: KeyRefresher,
    private readonly cards: CardStore,
    private readonly agents: AgentWriter,
    private readonly follower: LogFollower,
    registry: AgentRegistry,
    scheduler: Scheduler,
    replicas: Replicas,
  ) {
    this.reconciler = new Reconciler(this, registry, scheduler, replicas);
    signers.store.on('change', () => this.rebuildKeyring());
    scheduler.repeat('expire keys', EXPIRY_CHECK_INTERVAL_MS, () => {
      if (!this.keyring.isValidAt(Date.now())) this.rebuildKeyring();
    });
  }

  /** `card` must be signed. `existing` is the agent's stored attestation for it, if any. */
  async attestCard(
    agentKey: string,
    card: Card,
    host: string,
    existing?: Attestation,
  ): Promise<Attestation> {
    let attestation =
      existing && this.isCurrent(agentKey, existing)
        ? existing
        : await this.createAttestation(agentKey, card.digest, card.text);
    if (attestation.verification.outcome !== 'valid') {
      const keyReferences = await readKeyReferencesOffloaded(card.text);
      await Promise.all([
        this.follower.catchUp(),
        this.keyRefresher.refreshForUnknownKeys(agentKey, keyReferences, host),
      ]);
      if (!this.isCurrent(agentKey, attestation))
        attestation = await this.createAttestation(agentKey, card.digest, card.text);
    }
    const { verification } = attestation;
    if (verification.outcome === 'invalid') {
      throw new Problem('invalid_signature', describeFailure(verification), {
        field: 'signatures',
      });
    }
    return attestation;
  }

  isOutdated({ agent }: AgentView): boolean {
    return !agent.attestations.every((attestation) => this.isCurrent(agent.id, attestation));
  }

  async update({ agent }: AgentView): Promise<void> {
    const outdated = agent.attestations.filter(
      (attestation) => !this.isCurrent(agent.id, attestation),
    );
    const texts = await this.cards.readTexts(
      outdated.map(({ digest }) => ({ agentId: agent.id, digest })),
    );
    const attestations = await Promise.all(
      [...texts].map(([digest, text]) => this.createAttestation(agent.id, digest, text)),
    );
    await this.agents.updateAsSystem(agent.id, 'card.reverified', (state) =>
      updateAttestations(state, attestations),
    );
  }

  private async createAttestation(
    agentKey: string,
    digest: string,
    text: string,
  ): Promise<Attestation> {
    const kids = deduplicate((await readKeyReferencesOffloaded(text)).map(({ kid }) => kid));
    const { keyring } = this;
    return {
      digest,
      kids,
      signers: keyring.getSigners(kids, agentKey),
      verification: await verifyCardOffloaded(text, keyring.getKeys(kids, agentKey)),
    };
  }

  private isCurrent(agentKey: string, { kids, signers }: Attestation): boolean {
    return isDeepStrictEqual(signers, this.keyring.getSigners(kids, agentKey));
  }

  private rebuildKeyring(): void {
    this.keyring = new Keyring(this.signers.store.listAll(), Date.now());
    this.reconciler.invalidateAll();
  }
}
