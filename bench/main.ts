import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';

const SUFFIX = '.bench.ts';

const available = readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const requested = process.argv.slice(2);
const unknown = requested.find((name) => !available.includes(name));
if (unknown) {
  console.error(`Unknown benchmark "${unknown}". Valid names: ${available.join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
for (const name of requested.length > 0 ? requested : available) {
  console.log(`\n## ${name}`);
  const { run } = (await import(`./${name}${SUFFIX}`)) as { run: () => Promise<void> };
  await run();
}
