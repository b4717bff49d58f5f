import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { gunzipSync, gzipSync } from 'node:zlib';
import pMap from 'p-map';
import { DEPENDENCY_VERSIONS, PACKAGE_ROOT } from '../../../common/package.js';
import { syncPath } from './fsync.js';

const WRITE_CONCURRENCY = 16;

/** The output of `initdb`, which takes seconds in WebAssembly. The build writes it. */
export const TEMPLATE_FILE = new URL(
  `dist/cluster-template-${DEPENDENCY_VERSIONS['@electric-sql/pglite']}.gz`,
  PACKAGE_ROOT,
);

/** Paths are relative to the cluster directory. */
interface ClusterTemplate {
  directories: string[];
  files: [path: string, contents: Buffer][];
}

/** Serializes `clusterDirectory` to one file, because npm omits empty directories from a package. */
export async function packCluster(clusterDirectory: string): Promise<Buffer> {
  const template: ClusterTemplate = { directories: [], files: [] };
  for (const entry of await readdir(clusterDirectory, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const relativePath = relative(clusterDirectory, path);
    if (entry.isDirectory()) template.directories.push(relativePath);
    else template.files.push([relativePath, await readFile(path)]);
  }
  return gzipSync(serialize(template));
}

/** Unpacks to a temporary directory and renames it, so that an interruption leaves no partial cluster. */
export async function createClusterFromTemplate(clusterDirectory: string): Promise<void> {
  const template = deserialize(gunzipSync(await readFile(TEMPLATE_FILE))) as ClusterTemplate;
  const temporaryDirectory = `${clusterDirectory}.new`;
  const directories = ['.', ...template.directories].map((path) => join(temporaryDirectory, path));

  await rm(temporaryDirectory, { recursive: true, force: true });
  for (const directory of directories) await mkdir(directory, { recursive: true, mode: 0o700 });
  await pMap(
    template.files,
    ([path, contents]) =>
      writeFile(join(temporaryDirectory, path), contents, { mode: 0o600, flush: true }),
    { concurrency: WRITE_CONCURRENCY },
  );
  for (const directory of directories) syncPath(directory);
  await rename(temporaryDirectory, clusterDirectory);
  syncPath(dirname(clusterDirectory));
}
