import type { CardProfile } from '../../domain/cards/card.js';
import type { AgentView } from '../agent-view.js';
import { SharedPosting, type Postings } from './postings.js';
import { listCardTerms, type Field } from './terms.js';

/** A shared posting makes each query for its terms slower, so only large agents use one. */
const MAX_REPEATED_TERMS = 16_384;

/**
 * Indexes rows by the terms of their cards. The rows of a large agent share one posting for each
 * card, so that its cost is the sum of its instance count and term count, not their product.
 */
export class CardPostings {
  private readonly sharedByProfile = new Map<CardProfile, SharedPosting>();

  constructor(
    private readonly fields: Readonly<Record<Field, Postings>>,
    private readonly maxRepeatedTerms = MAX_REPEATED_TERMS,
  ) {}

  /** `view` is that of the row's agent. */
  addRow(slot: number, profile: CardProfile, view: AgentView): void {
    const existing = this.sharedByProfile.get(profile);
    if (existing) return existing.add(slot);
    const terms = listCardTerms(profile);
    const instancesPerCard = view.instances.length / view.cards.length;
    if (terms.length * (instancesPerCard - 1) <= this.maxRepeatedTerms) {
      for (const [field, value] of terms) this.fields[field].add(value, slot);
      return;
    }
    const shared = new SharedPosting();
    shared.add(slot);
    this.sharedByProfile.set(profile, shared);
    for (const [field, value] of terms) this.fields[field].addShared(value, shared);
  }

  removeRow(slot: number, profile: CardProfile): void {
    const shared = this.sharedByProfile.get(profile);
    if (!shared?.remove(slot)) {
      for (const [field, value] of listCardTerms(profile)) this.fields[field].remove(value, slot);
    } else if (shared.posting === undefined) {
      this.sharedByProfile.delete(profile);
      for (const [field, value] of listCardTerms(profile))
        this.fields[field].removeShared(value, shared);
    }
  }
}
