import { readFileSync } from 'node:fs';

/**
 * The directory of package.json, two levels above `src/common`, `build/common` and `dist/server`.
 */
export const PACKAGE_ROOT = new URL('../../', import.meta.url);

export const { version: VERSION, dependencies: DEPENDENCY_VERSIONS } = JSON.parse(
  readFileSync(new URL('package.json', PACKAGE_ROOT), 'utf8'),
) as { version: string; dependencies: Record<string, string> };

/** Each worker is a separate entry point in `vite.config.ts`. */
export function getWorkerUrl(name: 'model' | 'offload' | 'pglite' | 'transport'): URL {
  return new URL(`dist/server/${name}.worker.js`, PACKAGE_ROOT);
}
