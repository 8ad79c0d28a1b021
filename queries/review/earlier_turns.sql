-- For each of the given runs, the ids of the turns that came just before it in its conversation, in order.
-- reads: runs
-- threshold: most_turns = 12   older turns are left out
WITH turns AS (
    SELECT run_id, list(run_id) OVER (
        PARTITION BY service, session_id, origin ORDER BY started_at, run_id
        ROWS BETWEEN $most_turns PRECEDING AND 1 PRECEDING
    ) AS earlier
    FROM runs WHERE started_at IS NOT NULL AND session_id IN (SELECT session_id FROM runs WHERE run_id IN $1)
)
FROM turns WHERE run_id IN $1 AND len(earlier) > 0;
