import { BTreeEx as BTree } from 'sorted-btree/extended/index.js';
import { compareText } from '../../common/text.js';
import { compareInstanceOrder, type InstanceOrder } from './published-agent.js';

/** The sort key of a value within a posting. */
export interface PostingOrder extends InstanceOrder {
  namespace: string;
  isPublic: boolean;
}

interface PostingKey {
  term: string;
  order: PostingOrder;
}

/** An inverted index from a namespace and a term to values, sorted best first. */
export class SortedPostings<Value> {
  constructor(private readonly tree = new BTree<PostingKey, Value>(undefined, compareKeys)) {}

  get size(): number {
    return this.tree.size;
  }

  /** Takes constant time: the copies share their nodes until one is written. */
  clone(): SortedPostings<Value> {
    return new SortedPostings(this.tree.clone());
  }

  set(term: string, order: PostingOrder, value: Value): void {
    this.tree.set({ term, order }, value);
  }

  delete(term: string, order: PostingOrder): void {
    this.tree.delete({ term, order });
  }

  *listValues(namespace: string, term: string, isPublic: boolean): Generator<Value> {
    const order = { namespace, isPublic, score: -Infinity, instanceId: '' };
    for (const [key, value] of this.tree.entries({ term, order })) {
      if (key.term !== term || key.order.isPublic !== isPublic) return;
      if (key.order.namespace !== namespace) return;
      yield value;
    }
  }

  /** Yields each term of `namespace` once. */
  *listTerms(namespace: string): Generator<string> {
    const first = { namespace, isPublic: false, score: -Infinity, instanceId: '' };
    const last = { namespace, isPublic: true, score: Infinity, instanceId: '' };
    let key = this.tree.nextHigherKey({ term: '', order: first });
    while (key?.order.namespace === namespace) {
      yield key.term;
      key = this.tree.nextHigherKey({ term: key.term, order: last });
    }
  }
}

function compareKeys(a: PostingKey, b: PostingKey): number {
  return (
    compareText(a.order.namespace, b.order.namespace) ||
    compareText(a.term, b.term) ||
    Number(a.order.isPublic) - Number(b.order.isPublic) ||
    compareInstanceOrder(a.order, b.order)
  );
}
