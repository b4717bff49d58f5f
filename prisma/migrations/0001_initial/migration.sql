CREATE TABLE "agents" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "owner" TEXT NOT NULL,
    "origin" JSON,
    "visibility" TEXT NOT NULL,
    "scopes" JSON NOT NULL,
    "requiredScopes" JSON NOT NULL,
    "revisions" JSON NOT NULL,
    "held" JSON NOT NULL,
    "attestations" JSON NOT NULL,
    "requiresSignature" BOOLEAN NOT NULL,
    "overrides" JSON NOT NULL,
    "suspension" JSON,
    "createdAt" TIMESTAMPTZ(3) NOT NULL,
    "departure" JSON
);

CREATE TABLE "cards" (
    "agentId" TEXT NOT NULL REFERENCES "agents",
    "digest" TEXT NOT NULL,
    "text" TEXT NOT NULL,
    "profile" JSON NOT NULL,
    "profileVersion" INTEGER NOT NULL,
    "registeredAt" TIMESTAMPTZ(3) NOT NULL,
    "registeredBy" TEXT NOT NULL,
    PRIMARY KEY ("agentId", "digest")
) WITH (toast_tuple_target = 8160); -- Compressing a usual card would cost more than storing it.

CREATE TABLE "embeddings" (
    "model" TEXT NOT NULL,
    "textDigest" TEXT NOT NULL,
    "vector" BYTEA,
    "touchedAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    CONSTRAINT "embeddings_pkey" PRIMARY KEY ("model", "textDigest")
);

CREATE TABLE "instances" (
    "agentId" TEXT NOT NULL REFERENCES "agents",
    "id" TEXT NOT NULL,
    "url" TEXT NOT NULL,
    "tenant" TEXT NOT NULL,
    "probe" JSON,
    "probeInterval" DOUBLE PRECISION,
    "chosenBy" TEXT NOT NULL,
    "priority" INTEGER NOT NULL,
    "weight" INTEGER NOT NULL,
    "labels" JSON NOT NULL,
    "health" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "since" TIMESTAMPTZ(3) NOT NULL,
    "refreshError" JSON,
    PRIMARY KEY ("agentId", "id")
);

CREATE TABLE "leases" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "agentId" TEXT NOT NULL,
    "instanceId" TEXT NOT NULL,
    "ordinal" INTEGER NOT NULL,
    "ttl" INTEGER,
    "cardDigest" TEXT NOT NULL,
    "cardUrl" TEXT,
    "isPinned" BOOLEAN NOT NULL,
    "protocols" JSON NOT NULL,
    "renewedAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "lapsed" BOOLEAN NOT NULL DEFAULT false
) WITH (fillfactor = 70); -- Leaves room for renewals on the same page.

CREATE TABLE "resources" (
    "kind" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "document" JSON NOT NULL,
    PRIMARY KEY ("kind", "id")
);

CREATE TABLE "signing_keys" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "privateKey" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE "changes" (
    "seq" BIGINT NOT NULL PRIMARY KEY,
    "stamp" TEXT NOT NULL,
    "at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "actor" TEXT,
    "action" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "edits" JSON NOT NULL
) WITH (toast_tuple_target = 8160);

CREATE INDEX "changes_subject_seq_idx" ON "changes" ("subject", "seq");

CREATE TABLE "log_head" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "seq" BIGINT NOT NULL,
    "completeFrom" BIGINT NOT NULL
);

CREATE TABLE "presence" (
    "listeningSince" TIMESTAMPTZ(3) NOT NULL PRIMARY KEY,
    "heardAt" TIMESTAMPTZ(3) NOT NULL
);

CREATE TABLE "replicas" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "seenAt" TIMESTAMPTZ(3) NOT NULL,
    "isIsolated" BOOLEAN NOT NULL
);

CREATE TABLE "probes" (
    "agentId" TEXT NOT NULL,
    "instanceId" TEXT NOT NULL,
    "at" TIMESTAMPTZ(3) NOT NULL,
    "reason" TEXT NOT NULL,
    "message" TEXT NOT NULL,
    "validFor" DOUBLE PRECISION NOT NULL,
    "times" TIMESTAMPTZ(3)[],
    "passes" BOOLEAN[],
    "latencies" INTEGER[],
    PRIMARY KEY ("agentId", "instanceId")
) WITH (fillfactor = 70);

CREATE TABLE "probe_hours" (
    "agentId" TEXT NOT NULL,
    "instanceId" TEXT NOT NULL,
    "hour" TIMESTAMPTZ(3) NOT NULL,
    "seconds" DOUBLE PRECISION NOT NULL,
    "upSeconds" DOUBLE PRECISION NOT NULL,
    "passes" INTEGER NOT NULL,
    "latencySum" DOUBLE PRECISION NOT NULL,
    PRIMARY KEY ("agentId", "instanceId", "hour")
) WITH (fillfactor = 80);

CREATE TABLE "refusals" (
    "owner" TEXT NOT NULL,
    "agentId" TEXT NOT NULL,
    "at" TIMESTAMPTZ(3) NOT NULL,
    "caller" TEXT NOT NULL,
    "code" TEXT NOT NULL,
    "detail" TEXT NOT NULL,
    "field" TEXT,
    PRIMARY KEY ("owner", "agentId")
);

CREATE TABLE "deliveries" (
    "webhookId" TEXT NOT NULL PRIMARY KEY,
    "startSeq" BIGINT NOT NULL,
    "seq" BIGINT NOT NULL,
    "failures" INTEGER NOT NULL DEFAULT 0,
    "lastError" TEXT,
    "deliveredAt" TIMESTAMPTZ(3),
    "nextAttemptAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "claimedBy" TEXT
);

INSERT INTO "changes" ("seq", "stamp", "action", "kind", "subject", "edits")
VALUES (1, left(md5(random()::text), 8), 'log.created', 'log', '', '[]');
INSERT INTO "log_head" VALUES (1, 1, 1);

-- Reserves `count` numbers in the log and returns the one before them. The head stays locked until
-- the commit, so numbers are in commit order. Returns null if the caller decided on stale state:
-- if one of its subjects has changed since the last change that it knows, or that change is gone.
-- It is a function because the check needs a snapshot taken after the lock.
CREATE FUNCTION claim_log(known_seq BIGINT, known_stamp TEXT, subjects TEXT[], count INTEGER, hint TEXT)
RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    head log_head;
BEGIN
    SELECT * INTO head FROM log_head FOR UPDATE;
    IF known_seq < head."completeFrom"
        OR NOT EXISTS (SELECT FROM changes WHERE seq = known_seq AND stamp = known_stamp)
        OR (head.seq > known_seq AND EXISTS (
            SELECT FROM changes
            WHERE seq > known_seq AND seq <= head.seq AND kind || '/' || subject = ANY (subjects)
        ))
    THEN
        RETURN NULL;
    END IF;
    IF count > 0 THEN
        UPDATE log_head SET seq = seq + count;
        PERFORM pg_notify('rollcall_log', hint);
    END IF;
    RETURN head.seq;
END
$$;
