import { existsSync } from 'node:fs';
import { cp, mkdir, readFile } from 'node:fs/promises';
import { join, matchesGlob, relative, resolve } from 'node:path';
import { runCommand } from './commands.js';

/** The result of a Dockerfile stage, with the directory `root` as its file system. */
export interface Image {
  root: string;
  workdir: string;
  env: Record<string, string>;
  user?: string;
  entrypoint: string[];
  cmd: string[];
}

/** Prefixes each absolute path in `text` with the image's `root`. */
export function rebasePaths({ root }: Image, text: string): string {
  return text.replaceAll(/(?<=^|[\s=>])\//g, `${root}/`);
}

/**
 * Interprets a Dockerfile with the local Node and no container engine. Returns the stages by name,
 * the last as `default`. Throws on an unsupported instruction.
 */
export async function buildImages(
  context: string,
  outputDirectory: string,
): Promise<Map<string, Image>> {
  const readLines = async (file: string) =>
    (await readFile(join(context, file), 'utf8')).split('\n').filter((line) => /^[^#]/.test(line));
  const ignored = await readLines('.dockerignore');
  const isInContext = (path: string) =>
    !ignored.some((pattern) => matchesGlob(relative(context, path), pattern));
  const stages = new Map<string, Promise<Image>>();

  async function copyFiles(image: Image, args: string[]) {
    const stage = /^--from=(.*)/.exec(args[0] ?? '')?.[1];
    const from = stage ? ((await stages.get(stage)) as Image).root : context;
    const target = join(image.root, resolve(image.workdir, args.at(-1) ?? ''));
    const sources = args.slice(stage ? 1 : 0, -1);
    for (const source of sources) {
      const path = join(from, source);
      // Hard links, because copying node_modules is slow.
      if (stage) await runCommand(['cp', '-alT', path, target]);
      else if (sources.length > 1) await cp(path, join(target, source));
      else await cp(path, target, { recursive: true, filter: isInContext });
    }
  }

  async function buildStage(name: string, base: string, steps: string[]): Promise<Image> {
    const empty = {
      root: join(outputDirectory, name),
      workdir: '/',
      env: {},
      entrypoint: [],
      cmd: [],
    };
    const image: Image = { ...((await stages.get(base)) ?? empty) };
    if (!existsSync(image.root))
      await mkdir(rebasePaths(image, '/usr/local/bin'), { recursive: true });
    for (const step of steps) {
      const [instruction, ...args] = step.split(' ');
      const rest = args.join(' ');
      const cwd = rebasePaths(image, image.workdir);
      if (instruction === 'WORKDIR') await mkdir(rebasePaths(image, (image.workdir = rest)));
      else if (instruction === 'COPY') await copyFiles(image, args);
      else if (instruction === 'RUN')
        await runCommand(['sh', '-c', rebasePaths(image, rest)], { cwd });
      else if (instruction === 'ENV')
        image.env = { ...image.env, ...Object.fromEntries(args.map((arg) => arg.split(/=(.*)/))) };
      else if (instruction === 'USER') image.user = rest;
      else if (instruction === 'ENTRYPOINT') image.entrypoint = JSON.parse(rest);
      else if (instruction === 'CMD') image.cmd = JSON.parse(rest);
      else if (instruction !== 'EXPOSE')
        throw new Error(`Unsupported Dockerfile instruction "${step}"`);
    }
    return image;
  }

  for (const text of (await readLines('Dockerfile')).join('\n').split(/\n(?=FROM )/)) {
    const [from = '', ...steps] = text.split('\n');
    const [, base = '', , name = 'default'] = from.split(' ');
    stages.set(name, buildStage(name, base, steps));
  }
  return new Map(
    await Promise.all([...stages].map(async ([name, image]) => [name, await image] as const)),
  );
}
