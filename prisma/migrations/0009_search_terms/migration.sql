-- Null for a card that 0.1.0 stored, until a replica indexes it.
ALTER TABLE "cards" ADD COLUMN "searchTerms" TEXT;
