import { buildCard } from '../../support/cards.js';
import type { Cluster } from '../../support/cluster.js';
import { sleep } from '../../support/wait.js';

const WRITER_COUNT = 6;
const AGENT_COUNT = 12;
const RENEWED_LEASE_COUNT = 10;
const RENEWED_TTL_SECONDS = 8;
const ATTEMPT_TIMEOUT_MS = 1500;

/** The state of an instance that the acknowledged writes imply. Each has one lease and a unique URL. */
export type ExpectedState = 'present' | 'absent' | 'either';

/** A linear congruential generator: its values are reproducible, though request timing is not. */
export function createSeededRandom(seed: number) {
  let state = seed;
  return (upperBound: number) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * upperBound);
  };
}

/** Agents that register, renew and release at random. `model` records the acknowledged outcomes. */
export class Workload {
  readonly model = new Map<string, ExpectedState>();
  readonly violations: string[] = [];
  readonly acknowledged = { registrations: 0, releases: 0, renewals: 0 };
  private writers: Promise<void>[] = [];
  private renewers: Promise<void>[] = [];
  private isWriting = true;
  private isRenewing = true;

  constructor(
    private readonly cluster: Cluster,
    private readonly random: (upperBound: number) => number,
  ) {}

  async start() {
    for (let n = 0; n < RENEWED_LEASE_COUNT; n++) {
      const { url, leaseId } = await this.register(RENEWED_TTL_SECONDS);
      if (leaseId) this.renewers.push(this.runRenewalLoop(url, leaseId));
    }
    this.writers = Array.from({ length: WRITER_COUNT }, () => this.runWriteLoop());
  }

  async stopWriting() {
    this.isWriting = false;
    await Promise.all(this.writers);
  }

  async stop() {
    this.isRenewing = false;
    await Promise.all([this.stopWriting(), ...this.renewers]);
  }

  private async runWriteLoop() {
    const activeLeases: { url: string; leaseId?: string }[] = [];
    while (this.isWriting) {
      const choice = this.random(10);
      if (choice === 0) {
        // Never renewed, so it must have expired by the end.
        this.model.set((await this.register(2)).url, 'absent');
      } else if (choice < 6 || activeLeases.length === 0) {
        activeLeases.push(await this.register(3600));
      } else {
        for (const { url, leaseId } of activeLeases.splice(this.random(activeLeases.length), 1))
          if (leaseId) await this.release(url, leaseId);
      }
      await sleep(this.random(60));
    }
  }

  private async register(ttl: number) {
    const url = `https://instance-${this.model.size}.example.com/`;
    this.model.set(url, 'either');
    const response = await this.send(this.random(60), 'POST', '/agents', {
      card: buildCard(`agent-${this.random(AGENT_COUNT)}`),
      endpoint: url,
      probe: 'none',
      ttl,
    });
    if (!response) return { url };
    if (response.status >= 300) this.violations.push(`a registration got ${response.status}`);
    this.model.set(url, 'present');
    this.acknowledged.registrations++;
    return { url, leaseId: response.body.lease?.id as string };
  }

  private async release(url: string, leaseId: string) {
    this.model.set(url, 'either');
    const response = await this.send(this.random(60), 'DELETE', `/leases/${leaseId}`);
    if (!response) return;
    if (response.status !== 204)
      this.violations.push(`lost: the release of ${url} got ${response.status}`);
    this.model.set(url, 'absent');
    this.acknowledged.releases++;
  }

  private async runRenewalLoop(url: string, leaseId: string) {
    // Round-robin over the replicas, as a client that fails over does.
    for (let iteration = 0; this.isRenewing; iteration++) {
      const response = await this.send(iteration, 'PUT', `/leases/${leaseId}`);
      if (response && response.status !== 200)
        return void this.violations.push(`evicted: ${url} got ${response.status}`);
      if (response) this.acknowledged.renewals++;
      await sleep(response ? 500 : 50);
    }
  }

  /** Sends one request. Returns undefined if the outcome is unknown: no response, or a 503. */
  private async send(replicaIndex: number, method: string, path: string, body?: object) {
    const { replicas } = this.cluster;
    const attempt = replicas[replicaIndex % replicas.length]?.admin.request(method, path, body);
    const response = await Promise.race([
      attempt?.catch(() => undefined),
      sleep(ATTEMPT_TIMEOUT_MS, undefined),
    ]);
    return response?.status === 503 ? undefined : response;
  }
}
