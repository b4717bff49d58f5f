ALTER TABLE "leases" ADD COLUMN "capabilities" JSON;

ALTER TABLE "agents" ADD COLUMN "capabilityReviews" JSON;
