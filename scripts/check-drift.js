// Fails if prisma/migrations and the schema describe different databases. It uses Prisma's
// WebAssembly engine, which needs no download, and the Postgres at TEST_DATABASE_URL, left unchanged.
import { readdirSync, readFileSync } from 'node:fs';
import { PrismaPg } from '@prisma/adapter-pg';
import { bindMigrationAwareSqlAdapterFactory } from '@prisma/driver-adapter-utils';
import * as bindings from '@prisma/schema-engine-wasm/schema_engine_bg';
import pg from 'pg';

const READ_DEFINITIONS = `
  SELECT concat_ws(' ', 'column', attrelid::regclass, attname, format_type(atttypid, atttypmod),
    CASE WHEN attnotnull THEN 'NOT NULL' END, pg_get_expr(adbin, adrelid)) AS definition
  FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
  LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE relnamespace = 'drift'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT concat_ws(' ', 'constraint', conname, pg_get_constraintdef(oid))
  FROM pg_constraint WHERE connamespace = 'drift'::regnamespace AND contype <> 'n'
  UNION ALL
  SELECT indexdef FROM pg_indexes WHERE schemaname = 'drift'`;

async function generateSchemaSql(path) {
  const wasm = new URL('schema_engine_bg.wasm', import.meta.resolve('@prisma/schema-engine-wasm'));
  const { instance } = await WebAssembly.instantiate(readFileSync(wasm), {
    './schema_engine_bg.js': bindings,
  });
  bindings.__wbg_set_wasm(instance.exports);
  instance.exports.__wbindgen_start();

  // A diff from an empty database needs no query, but the engine requires a connection.
  const adapter = bindMigrationAwareSqlAdapterFactory(new PrismaPg(process.env.TEST_DATABASE_URL));
  const content = readFileSync(path, 'utf8');
  const engine = await bindings.SchemaEngine.new(
    { datamodels: [[path, content]] },
    () => {},
    adapter,
  );
  const { stdout } = await engine.diff({
    from: { tag: 'empty' },
    to: { tag: 'schemaDatamodel', files: [{ path, content }] },
    script: true,
    exitCode: null,
    filters: { externalTables: [], externalEnums: [] },
  });
  return stdout;
}

async function readDefinitionsAfter(db, sql) {
  await db.query(`BEGIN; CREATE SCHEMA drift; SET LOCAL search_path = drift; ${sql}`);
  const { rows } = await db.query(READ_DEFINITIONS);
  await db.query('ROLLBACK');
  return rows.map(({ definition }) => definition);
}

const migrations = readdirSync('prisma/migrations', { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name)
  .sort()
  .map((name) => readFileSync(`prisma/migrations/${name}/migration.sql`, 'utf8'));

const db = new pg.Client(process.env.TEST_DATABASE_URL);
await db.connect();
const migrated = await readDefinitionsAfter(db, migrations.join('\n'));
const declared = await readDefinitionsAfter(
  db,
  await generateSchemaSql(process.argv[2] ?? 'prisma/schema.prisma'),
);

const drift = [
  ...declared
    .filter((definition) => !migrated.includes(definition))
    .map((definition) => `Only in the schema: ${definition}`),
  ...migrated
    .filter((definition) => !declared.includes(definition))
    .map((definition) => `Only in the migrations: ${definition}`),
];
console.log(
  drift.join('\n') || `The schema and the migrations agree on ${migrated.length} definitions.`,
);
// The engine keeps its connection open.
process.exit(drift.length > 0 ? 1 : 0);
