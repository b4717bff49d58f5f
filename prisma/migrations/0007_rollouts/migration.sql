ALTER TABLE "agents" ADD COLUMN "trafficSplit" JSON, ADD COLUMN "deprecation" JSON;
