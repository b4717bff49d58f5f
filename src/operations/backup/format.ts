import { z } from 'zod';
import { OperatorError } from '../../common/operator-error.js';

export const FORMAT = 'rollcall-export';
export const FORMAT_VERSION = 1;

/** A row may contain several copies of a card, each with another level of escaping. */
const MAX_LINE_LENGTH = 128 * 1024 * 1024;
const BATCH_LENGTH = 512 * 1024;

const formatIdSchema = z.object({ format: z.literal(FORMAT), version: z.int() });

const headerSchema = formatIdSchema.extend({
  release: z.string(),
  exportedAt: z.iso.datetime(),
  migrations: z.array(z.object({ name: z.string(), checksum: z.string() })).min(1),
  tables: z.array(
    z.object({ name: z.string(), columns: z.array(z.string()), rows: z.int().min(0) }),
  ),
});

export type Header = z.infer<typeof headerSchema>;

/** Rows of one table. Each line is a JSON array of the row's values in Postgres text format. */
export interface Batch {
  table: string;
  lines: string[];
}

/** An export is the header on one line, and then the rows of each table in the header's order. */
export interface Export {
  header: Header;
  batches: AsyncIterable<Batch>;
}

export async function* formatExport({ header, batches }: Export): AsyncGenerator<string> {
  yield `${JSON.stringify(header)}\n`;
  for await (const { lines } of batches) yield `${lines.join('\n')}\n`;
}

/** Iterating `batches` to the end throws unless the row counts match the header. */
export async function parseExport(text: AsyncIterable<string>): Promise<Export> {
  const lines = splitLines(text);
  const header = parseHeader(await readNextLine(lines));
  return { header, batches: readBatches(header, lines) };
}

export function createCorruptExportError(cause: string): OperatorError {
  return new OperatorError(`The export is corrupt: ${cause}.`);
}

export class TruncatedExportError extends OperatorError {
  constructor() {
    super('The export is truncated.');
  }
}

function parseHeader(line: string): Header {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    // `value` stays undefined, and fails `formatIdSchema`.
  }
  const formatId = formatIdSchema.safeParse(value).data;
  if (!formatId) throw new OperatorError('The input is not a file from `rollcall export`.');
  if (formatId.version > FORMAT_VERSION) {
    throw new OperatorError(
      `The export is newer than this Rollcall: its format version is ${formatId.version}, and the maximum is ${FORMAT_VERSION}. Upgrade Rollcall.`,
    );
  }
  const header = headerSchema.safeParse(value).data;
  if (!header) throw createCorruptExportError('its header is invalid');
  return header;
}

async function* readBatches(
  { tables }: Header,
  lines: AsyncIterator<string>,
): AsyncGenerator<Batch> {
  for (const { name, rows } of tables) {
    for (let remainingRows = rows; remainingRows > 0;) {
      const batch: string[] = [];
      for (let length = 0; remainingRows > 0 && length < BATCH_LENGTH; remainingRows--) {
        const line = await readNextLine(lines);
        batch.push(line);
        length += line.length;
      }
      yield { table: name, lines: batch };
    }
  }
  // This read also verifies the gzip checksum.
  if (!(await lines.next()).done) throw createCorruptExportError('it has data after its last row');
}

async function readNextLine(lines: AsyncIterator<string>): Promise<string> {
  const next = await lines.next();
  if (next.done) throw new TruncatedExportError();
  return next.value;
}

/**
 * `readline` is not used: it has no line length limit, and also splits at a U+2028 inside a value.
 */
async function* splitLines(text: AsyncIterable<string>): AsyncGenerator<string> {
  let partialLine = '';
  for await (const chunk of text) {
    const [first = '', ...otherLines] = chunk.split('\n');
    const lines = [partialLine + first, ...otherLines];
    partialLine = lines.pop() ?? '';
    if (partialLine.length > MAX_LINE_LENGTH)
      throw createCorruptExportError(`a line exceeds ${MAX_LINE_LENGTH} characters`);
    yield* lines;
  }
  if (partialLine) throw new TruncatedExportError();
}
