-- Restoring an older dump with `pg_restore --clean` over a migrated database leaves this behind.
DROP TABLE IF EXISTS "zone_versions";

CREATE TABLE "zone_versions" (
    "serial" BIGINT NOT NULL PRIMARY KEY,
    "seq" BIGINT NOT NULL,
    "settingsDigest" TEXT NOT NULL,
    "replicaId" TEXT NOT NULL
);
