-- The table remains if a dump of an older release is restored over this schema. Its rows are then outdated.
DROP TABLE IF EXISTS "capability_states";

-- What capability alerts have last observed. It has rows only while a webhook subscribes to them.
CREATE TABLE "capability_states" (
    "key" TEXT NOT NULL,
    "agentId" TEXT NOT NULL,
    "owner" TEXT NOT NULL,
    "alertedAt" TIMESTAMPTZ(3),

    CONSTRAINT "capability_states_pkey" PRIMARY KEY ("key")
);
