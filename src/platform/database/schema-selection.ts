import { escapeIdentifier, escapeLiteral } from 'pg';
import type { Sql } from './sql.js';

/** Starts the comment on `log_head` in a schema that substitutes for another. Stored: do not edit. */
const ALIAS_PREFIX = 'Rollcall uses this schema in place of: ';

/** Reads only the catalog, so it needs no privileges. */
const READ_SCHEMAS = `
  SELECT nspname AS name,
    array_position(current_schemas(false), nspname) AS "searchPathPosition",
    has_schema_privilege(namespace.oid, 'USAGE') AS "isUsable",
    head.oid IS NOT NULL AS "hasRegistry",
    coalesce(has_table_privilege(head.oid, 'SELECT'), false) AS "isReadable",
    NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = head.oid AND attname = 'lastLargeSeq') AS "isFirstRelease",
    obj_description(head.oid, 'pg_class') AS comment,
    EXISTS (SELECT FROM pg_class WHERE relnamespace = namespace.oid AND relname = '_prisma_migrations')
      OR EXISTS (
        SELECT FROM pg_default_acl, aclexplode(defaclacl)
        WHERE defaclnamespace = namespace.oid AND defaclobjtype = 'r' AND grantee = to_regrole('anon')
      ) AS "isReserved"
  FROM pg_namespace AS namespace
  LEFT JOIN pg_class AS head ON head.relnamespace = namespace.oid AND head.relname = 'log_head'
  ORDER BY "searchPathPosition", name`;

interface SchemaState {
  name: string;
  searchPathPosition: number | null;
  isUsable: boolean;
  hasRegistry: boolean;
  /** True if the schema has a registry that the role may read. */
  isReadable: boolean;
  /** With `hasRegistry`: the tables are as 0.1.0 created them. */
  isFirstRelease: boolean;
  comment: string | null;
  /**
   * Without `hasRegistry`: another Prisma application manages the schema, or Supabase would publish
   * new tables, including the signing key, to its `anon` role.
   */
  isReserved: boolean;
}

export interface SchemaChoice {
  name: string;
  exists: boolean;
  /** The requested schema, if `name` substitutes for it. */
  alias?: string;
}

/** Sets the transaction's `search_path` to the schema that has, or will have, the tables. */
export async function selectSchema(sql: Sql, parameter?: string): Promise<SchemaChoice> {
  // Another client of a pooler, such as pg_dump, may have left its search_path in the session.
  await sql.query({ text: 'SET LOCAL search_path TO DEFAULT' });
  const choice = chooseSchema(await sql.query<SchemaState>({ text: READ_SCHEMAS }), parameter);
  await sql.query({ text: `SET LOCAL search_path = ${escapeIdentifier(choice.name)}` });
  return choice;
}

/** `schemas` is in `search_path` order, and `parameter` is the URL's `schema`. */
function chooseSchema(schemas: SchemaState[], parameter?: string): SchemaChoice {
  const searchPath = schemas.filter(({ searchPathPosition }) => searchPathPosition !== null);
  const requestedName = parameter ?? searchPath[0]?.name;
  if (requestedName === undefined)
    throw new Error('its search_path has no usable schema. Add ?schema=NAME to the URL.');

  const findSchema = (name: string): SchemaState | undefined =>
    schemas.find((schema) => schema.name === name);
  const choose = (name: string, replacedName = requestedName): SchemaChoice => {
    const schema = findSchema(name);
    if (schema?.isUsable === false)
      throw new Error(`the role lacks the USAGE privilege on the schema "${name}".`);
    const alias = name === replacedName ? undefined : replacedName;
    return { name, exists: schema !== undefined, alias };
  };

  for (const name of parameter === undefined ? searchPath.map(({ name }) => name) : [parameter]) {
    if (findSchema(name)?.hasRegistry) return choose(name, name);
    const substitute = schemas.find(({ comment }) => comment === ALIAS_PREFIX + name);
    if (substitute) return choose(substitute.name, name);
  }
  const visible = searchPath.find(({ hasRegistry }) => hasRegistry);
  // 0.1.0 ignored the parameter, and created its tables on the search_path. It cannot have run
  // with this URL if the role may not read them.
  if (visible?.isFirstRelease && visible.isReadable) return choose(visible.name);
  if (!findSchema(requestedName)?.isReserved) return choose(requestedName);
  return choose(requestedName === 'public' ? 'rollcall' : `rollcall_${requestedName}`);
}

/** Makes the substitution permanent, so that it outlasts the condition that caused it. */
export async function recordAlias(sql: Sql, alias: string): Promise<void> {
  await sql.query({ text: `COMMENT ON TABLE log_head IS ${escapeLiteral(ALIAS_PREFIX + alias)}` });
}
