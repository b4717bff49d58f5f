import type { Child } from './processes.js';

/** Returns a function that tracks a child process, which is killed after each test. */
export function useChildProcesses() {
  const children: Child[] = [];
  afterEach(() => Promise.all(children.splice(0).map((child) => child.kill())));
  return (child: Child) => {
    children.push(child);
    return child;
  };
}

/** Parses each newline-terminated line of `stdout` as JSON. */
export function parseJsonLines({ stdout }: { stdout: string }) {
  return stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
