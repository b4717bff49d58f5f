// `jest-runtime.cjs` loads this module once per Jest worker, so its values outlive a test file.
import type { CommandHost, HostKind } from './command-host.js';

export const idleHosts: Record<HostKind, CommandHost[]> = { server: [], client: [] };
