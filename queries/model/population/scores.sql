-- _evaluations: each score and each record of a review, with its run. It may name a run, or any trace in a run.
-- Also fills scores, and sets each run's outcome.
-- reads: scores, _profiles, _score_rows, _stored_runs, _stored_steps, _stored_traces
CREATE TABLE _evaluations AS
WITH replies AS (
    SELECT response_id, list(DISTINCT run_id) AS run_ids FROM _stored_steps
    WHERE response_id IN (SELECT response_id FROM _score_rows) GROUP BY response_id
),
-- An evaluator in another trace names the reply that it judged.
given AS (
    SELECT DISTINCT s.* REPLACE (CASE WHEN len(run_ids) = 1 THEN run_ids[1] ELSE target END AS target)
    FROM _score_rows s LEFT JOIN replies USING (response_id)
),
targets AS (
    SELECT t.trace_id AS target, run_id, r.transcript FROM _stored_traces t JOIN _stored_runs r USING (run_id)
    WHERE t.trace_id IN (SELECT target FROM given)
    UNION SELECT run_id, run_id, transcript FROM _stored_runs WHERE run_id IN (SELECT target FROM given)
)
SELECT run_id, g.name, g.value, g.comment, g.time_ns, g.label, g.passed, g.source, g.details
FROM given g JOIN targets t USING (target) SEMI JOIN _profiles USING (run_id)
-- Where runs share an id, a transcript's own score stays with it, and any other goes to the run of that very name.
WHERE CASE WHEN g.transcript IS NOT NULL THEN g.transcript = t.transcript
    ELSE run_id = target OR target NOT IN (SELECT run_id FROM _stored_runs) END;

INSERT INTO scores
SELECT run_id, name, value, comment, make_timestamp(time_ns // 1000), label, passed, source, details
FROM _evaluations WHERE source <> 'review';

-- The latest yes-or-no score of each name counts, and any no fails the run. A judge's does not count, or else judging
-- more runs would look like more failure.
UPDATE _profiles SET outcome = scored.outcome
FROM (
    SELECT run_id, CASE WHEN bool_and(passed) THEN 'passed' ELSE 'failed' END AS outcome
    FROM (
        SELECT run_id, first(passed ORDER BY scored_at DESC NULLS LAST, passed) AS passed
        FROM scores WHERE passed IS NOT NULL AND source = 'user' GROUP BY run_id, name
    )
    GROUP BY run_id
) scored
WHERE scored.run_id = _profiles.run_id;
