-- _examples: one row for each run, with what `p_failed` is learned from.
--   run_id, risk
--   length        the logarithm of the bytes that were written in it
--   fold          the part of the cross-validation that holds its task, or else its conversation
--   failed        by its outcome, or else by its review. NULL if it has neither, or is not whole
--   is_reviewed   `failed` comes from a review
--   is_taught     it is one of the runs that the model is fitted to
--   is_held_out   its value must come from the model that never saw its fold
-- reads: reviews, verdicts, _profiles, _stored_runs
-- threshold: most_taught = 1000   failed runs, and as many others. Labels come first, and then a lot decides
CREATE TABLE _examples AS
WITH known AS (
    SELECT run_id, risk, ln(1 + coalesce(written, 0)) AS length,
        CASE WHEN coalesce(starts_with(task, 'input-'), true) AND count(session_id) OVER (PARTITION BY session_id) > 1
            THEN session_id ELSE coalesce(task, run_id) END AS family,
        CASE WHEN comparable THEN coalesce(p.outcome = 'failed', v.failed) END AS failed,
        p.outcome IS NULL AS is_reviewed, v.failed IS NOT NULL AS was_read
    FROM _profiles p JOIN verdicts USING (run_id)
    JOIN (SELECT run_id, task, session_id FROM _stored_runs) USING (run_id) LEFT JOIN reviews v USING (run_id)
)
SELECT run_id, risk, length, (md5_number_lower(family) % getvariable('folds'))::INTEGER AS fold, failed,
    is_reviewed,
    failed IS NOT NULL
        AND row_number() OVER (PARTITION BY failed ORDER BY is_reviewed, md5(run_id)) <= $most_taught AS is_taught,
    -- If a review raised its unread siblings, they would be read next, and the sample would misstate the rest.
    failed IS NOT NULL OR bool_or(was_read) OVER (PARTITION BY family) AS is_held_out
FROM known;
