import type { Database } from '../platform/database/database.js';

/** Returns the first key that was stored, so that replicas which start concurrently agree. */
export function storeKeyIfAbsent(
  database: Database,
  id: string,
  privateKey: string,
): Promise<string> {
  return database.orm(async ({ signingKey }) => {
    await signingKey.createMany({ data: { id, privateKey }, skipDuplicates: true });
    return (await signingKey.findUniqueOrThrow({ where: { id } })).privateKey;
  });
}
