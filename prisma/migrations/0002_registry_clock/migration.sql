-- Restoring a 0.1.0 dump with `pg_restore --clean` over a migrated database leaves these behind.
DROP VIEW IF EXISTS "clock_reading";
DROP TABLE IF EXISTS "registry_clock", "clock_gaps", "log_checkpoints", "zone_serial";
DROP FUNCTION IF EXISTS tick_clock, set_renewed_seconds, set_seen_seconds, set_next_attempt_seconds;

-- The registry clock: a monotonic count of the seconds in which any replica was sending heartbeats.
-- It starts at 0 and stopped, so the first heartbeat gives every lease a full ttl.
CREATE TABLE "registry_clock" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "seconds" DOUBLE PRECISION NOT NULL,
    "tickedAt" TIMESTAMPTZ(6) NOT NULL,
    "resumedSeconds" DOUBLE PRECISION NOT NULL,
    "resumedAt" TIMESTAMPTZ(3) NOT NULL
);
INSERT INTO "registry_clock" VALUES (1, 0, now() - interval '2 seconds', 0, now());

CREATE TABLE "clock_gaps" (
    "seconds" DOUBLE PRECISION NOT NULL PRIMARY KEY,
    "previousTickAt" TIMESTAMPTZ(3) NOT NULL
);

-- Wall-clock time since the last tick counts if it is between 0 and 1 s. Anything else is a gap: an
-- outage or a clock step, which cannot be told apart. A gap counts as 0.25 s, just under one
-- heartbeat interval, so that the clock advances even if every heartbeat is late.
CREATE VIEW "clock_reading" AS
SELECT
    "seconds" + CASE WHEN "isRunning" THEN "wallSeconds" ELSE 0.25 END AS "seconds",
    CASE WHEN "isRunning" THEN 0 ELSE greatest("wallSeconds" - 0.25, 0) END AS "skippedSeconds",
    "isRunning", "readAt", "tickedAt", "resumedSeconds"
FROM "registry_clock",
    clock_timestamp() AS "readAt",
    date_part('epoch', "readAt" - "tickedAt") AS "wallSeconds",
    LATERAL (SELECT "wallSeconds" BETWEEN 0 AND 1 AS "isRunning") AS "state";

-- Advances the clock. It is a function because the reading must be taken after the row lock.
CREATE FUNCTION tick_clock(
    OUT "seconds" DOUBLE PRECISION, OUT "skippedSeconds" DOUBLE PRECISION, OUT "resumedAt" TIMESTAMPTZ
) LANGUAGE plpgsql AS $$
DECLARE
    reading clock_reading;
BEGIN
    SELECT registry_clock."resumedAt" INTO "resumedAt" FROM registry_clock FOR UPDATE;
    SELECT * INTO reading FROM clock_reading;
    "seconds" := reading."seconds";
    "skippedSeconds" := reading."skippedSeconds";
    UPDATE registry_clock SET "seconds" = reading."seconds", "tickedAt" = reading."readAt";
    IF NOT reading."isRunning" THEN
        UPDATE registry_clock SET "resumedSeconds" = reading."seconds", "resumedAt" = reading."readAt"
        RETURNING registry_clock."resumedAt" INTO "resumedAt";
        INSERT INTO clock_gaps VALUES (reading."seconds", reading."tickedAt") ON CONFLICT DO NOTHING;
    END IF;
END
$$;

CREATE TABLE "log_checkpoints" (
    "seq" BIGINT NOT NULL PRIMARY KEY,
    "clockSeconds" DOUBLE PRECISION NOT NULL
);
-- Existing changes keep their age. The running maximum corrects a backdated one, and a future-dated
-- one is covered by the next checkpoint.
INSERT INTO "log_checkpoints"
SELECT max("seq"), date_part('epoch', max("at") - now())
FROM (SELECT "seq", max("at") OVER (ORDER BY "seq") AS "at" FROM "changes" WHERE "at" <= now()) AS "dated"
GROUP BY date_trunc('minute', "at");

CREATE TABLE "zone_serial" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "serial" BIGINT NOT NULL,
    "seq" BIGINT NOT NULL,
    "ceilingOffset" DOUBLE PRECISION NOT NULL
);
-- The serial of 0.1.0 was the log's head.
INSERT INTO "zone_serial" SELECT 1, "seq", "seq", 0 FROM "log_head";

-- Triggers derive the registry-clock columns, so they also hold for rows that a 0.1.0 replica writes.
-- An insert that supplies the column, as an import does, keeps its value.

ALTER TABLE "leases" ADD COLUMN "renewedSeconds" DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE "leases" ALTER COLUMN "renewedSeconds" DROP DEFAULT;
CREATE FUNCTION set_renewed_seconds() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    SELECT "seconds" INTO NEW."renewedSeconds" FROM clock_reading;
    RETURN NEW;
END
$$;
CREATE TRIGGER "leases_insert" BEFORE INSERT ON "leases" FOR EACH ROW
WHEN (NEW."renewedSeconds" IS NULL) EXECUTE FUNCTION set_renewed_seconds();
CREATE TRIGGER "leases_update" BEFORE UPDATE OF "renewedAt" ON "leases" FOR EACH ROW
WHEN (NEW."renewedSeconds" = OLD."renewedSeconds") EXECUTE FUNCTION set_renewed_seconds();

ALTER TABLE "replicas" ADD COLUMN "seenSeconds" DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE "replicas" ALTER COLUMN "seenSeconds" DROP DEFAULT;
DELETE FROM "replicas" WHERE "seenAt" NOT BETWEEN now() - interval '3 seconds' AND clock_timestamp();
CREATE FUNCTION set_seen_seconds() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    SELECT "seconds" INTO NEW."seenSeconds" FROM clock_reading;
    RETURN NEW;
END
$$;
CREATE TRIGGER "replicas_write" BEFORE INSERT OR UPDATE OF "seenAt" ON "replicas" FOR EACH ROW
EXECUTE FUNCTION set_seen_seconds();

-- An existing claim or backoff ends within 15 s, the duration of a claim.
ALTER TABLE "deliveries" ADD COLUMN "nextAttemptSeconds" DOUBLE PRECISION NOT NULL DEFAULT 15;
ALTER TABLE "deliveries" ALTER COLUMN "nextAttemptSeconds" DROP DEFAULT;
CREATE FUNCTION set_next_attempt_seconds() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    SELECT "seconds" + date_part('epoch', NEW."nextAttemptAt" - now())
    INTO NEW."nextAttemptSeconds" FROM clock_reading;
    RETURN NEW;
END
$$;
CREATE TRIGGER "deliveries_insert" BEFORE INSERT ON "deliveries" FOR EACH ROW
WHEN (NEW."nextAttemptSeconds" IS NULL) EXECUTE FUNCTION set_next_attempt_seconds();
CREATE TRIGGER "deliveries_update" BEFORE UPDATE OF "nextAttemptAt" ON "deliveries" FOR EACH ROW
EXECUTE FUNCTION set_next_attempt_seconds();
