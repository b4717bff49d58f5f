-- The column is not on "changes": a 0.1.0 replica has prepared `SELECT *` on that table, which fails
-- once its result type changes.
ALTER TABLE "log_head" ADD COLUMN "lastLargeSeq" BIGINT NOT NULL DEFAULT 0;

-- `claim_log` for a commit whose decisions depend on totals over many subjects. It also returns null
-- if more than `max_unseen` changes follow `known_seq`, or if one of them is large, that is, added
-- more to a total than the caller allowed for each change. A null `max_unseen` disables both checks.
-- It may already exist: restoring an older dump with `--clean` leaves it behind.
CREATE OR REPLACE FUNCTION claim_log_with_limits(
    known_seq BIGINT, known_stamp TEXT, subjects TEXT[], count INTEGER, hint TEXT,
    max_unseen BIGINT, is_large BOOLEAN
)
RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    head log_head;
    previous_seq BIGINT;
BEGIN
    IF max_unseen IS NOT NULL THEN
        SELECT * INTO head FROM log_head FOR UPDATE;
        IF head.seq - known_seq > max_unseen OR head."lastLargeSeq" > known_seq THEN
            RETURN NULL;
        END IF;
    END IF;
    previous_seq := claim_log(known_seq, known_stamp, subjects, count, hint);
    IF is_large AND previous_seq IS NOT NULL THEN
        UPDATE log_head SET "lastLargeSeq" = seq;
    END IF;
    RETURN previous_seq;
END
$$;
