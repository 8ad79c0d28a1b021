-- A tool turned a change down, the conversation went on, and no later change to that record worked. Where the run ends
-- there, `refused_call` reports it. Severity is 3; 2 where it was there already, or a tool of unknown effect then took
-- the same values.
-- title: Never makes the change that {subject} refused
-- category: premature_stop.unmet_request
-- needs: finished
-- fix: Have the agent check the conditions of {subject} before it offers the change, and say what to do if it fails.
-- reads: _failures, _outlines, _tool_calls
-- when: EXISTS (FROM _failures WHERE effect = 'write' AND NOT recovered)
WITH refused AS MATERIALIZED (
    SELECT f.*, regexp_extract(input, ':("[^" ]*\d[^" ]*"|"[A-Z]{5,}"|\d{3,})', 1) AS record
    FROM _failures f JOIN _outlines USING (run_id)
    WHERE effect = 'write' AND failed AND NOT recovered AND rule = 'refused_call' AND list_max(user_steps) > step
    QUALIFY NOT bool_or(is_blind_retry) OVER (PARTITION BY run_id, name)
)
SELECT run_id, step,
    CASE WHEN may_stand OR EXISTS (
        FROM _tool_calls c
        WHERE c.run_id = f.run_id AND c.step > f.failed_step AND c.effect IS NULL AND NOT c.failed
            AND list_has_all(values_in(c.input), values_in(f.input))
    ) THEN 2 ELSE 3 END AS severity,
    name AS subject, error AS evidence, 'Sent ' || excerpt(input) AS detail
FROM refused f
WHERE NOT EXISTS (
    FROM _tool_calls c
    WHERE c.run_id = f.run_id AND c.step > f.failed_step AND c.effect = 'write' AND NOT c.failed
        AND contains(c.input, f.record)
)
QUALIFY row_number() OVER (PARTITION BY run_id, name ORDER BY step DESC) = 1;
