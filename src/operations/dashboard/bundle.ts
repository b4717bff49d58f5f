import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { PACKAGE_ROOT } from '../../common/package.js';
import { getErrorCode, Problem } from '../../common/problem.js';

const BUNDLE_DIRECTORY = new URL('dist/ui/', PACKAGE_ROOT);
const MEDIA_TYPES: Record<string, string> = {
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export interface Asset {
  mediaType: string;
  bytes: Buffer;
}

/**
 * The Vite build of web/. It is small, and kept in memory so that no request path reaches the file
 * system.
 */
export interface Bundle {
  page: string;
  assets: Map<string, Asset>;
}

export async function readBundle(): Promise<Bundle> {
  try {
    const assets = new Map<string, Asset>();
    for (const name of await readdir(new URL('assets', BUNDLE_DIRECTORY))) {
      const mediaType = MEDIA_TYPES[extname(name)] ?? 'application/octet-stream';
      assets.set(name, {
        mediaType,
        bytes: await readFile(new URL(`assets/${name}`, BUNDLE_DIRECTORY)),
      });
    }
    return { page: await readFile(new URL('index.html', BUNDLE_DIRECTORY), 'utf8'), assets };
  } catch (error) {
    if (getErrorCode(error) !== 'ENOENT') throw error;
    throw new Problem('not_found', 'The dashboard has not been built. Run `npm run build`.');
  }
}

/** The page's base is relative, so that it also works behind a proxy that adds a path prefix. */
export function renderPage({ page }: Bundle, url: string): string {
  const [path = ''] = url.split('?', 1);
  const depth = path.split('/').length - '/ui/'.split('/').length;
  const base = depth < 0 ? 'ui/' : `./${'../'.repeat(depth)}`;
  return page.replace('<base href="/ui/"', `<base href="${base}"`);
}
