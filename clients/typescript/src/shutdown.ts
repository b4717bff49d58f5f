import { constants } from 'node:os';
import { sendBlocking, type BlockingRequest } from './blocking-requests.js';

export const RELEASE_TIMEOUT_MS = 3000;
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export interface LeaseHolder {
  withdraw(): Promise<void>;
  /** Stops renewing, and returns the request that releases the active lease, if there is one. */
  takeReleaseRequest(): BlockingRequest | undefined;
}

const holders = new Set<LeaseHolder>();

/** Releases the lease when the process ends. Returns a function that cancels that. */
export function releaseOnShutdown(holder: LeaseHolder): () => void {
  if (holders.size === 0) addListeners();
  holders.add(holder);
  return () => {
    if (holders.delete(holder) && holders.size === 0) removeListeners();
  };
}

function addListeners(): void {
  // Prepended, so that it can still count the program's `once` listeners.
  for (const signal of SIGNALS) process.prependListener(signal, handleSignal);
  process.on('beforeExit', handleBeforeExit).on('exit', releaseBlocking);
}

function removeListeners(): void {
  removeSignalListeners();
  process.off('beforeExit', handleBeforeExit).off('exit', releaseBlocking);
}

function removeSignalListeners(): void {
  for (const signal of SIGNALS) process.off(signal, handleSignal);
}

/** A listener disables the default action, so it is raised again unless the program has one too. */
function handleSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) === 1) {
    void withdrawAll().then(() => terminateProcess(signal));
    return;
  }
  removeSignalListeners();
  // The program's listener may end the process before the event loop runs again.
  releaseBlocking();
  void withdrawAll();
}

function terminateProcess(signal: NodeJS.Signals): void {
  removeSignalListeners();
  process.kill(process.pid, signal);
  // Reached as PID 1 of a container, for which the kernel ignores the default action.
  process.exit(128 + constants.signals[signal]);
}

function handleBeforeExit(): void {
  void withdrawAll();
}

function withdrawAll(): Promise<unknown> {
  return Promise.allSettled([...holders].map((holder) => holder.withdraw()));
}

function releaseBlocking(): void {
  const requests = [...holders].flatMap((holder) => holder.takeReleaseRequest() ?? []);
  if (requests.length > 0) sendBlocking(requests, RELEASE_TIMEOUT_MS);
}
