ALTER TABLE "instances" ADD COLUMN "servedName" TEXT, ADD COLUMN "maskedStatus" JSON;
ALTER TABLE "leases" ADD COLUMN "report" JSON;
