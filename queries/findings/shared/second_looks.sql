-- _second_looks: one row for each call that a run had made before with the same arguments. What came between the two
-- shows which tools change state.
--   run_id, step
--   differs   its result is not the earlier one
--   others    how many calls in between may have changed something
--   cause     for a look-up that differs, the one call in between that can have altered the record
-- makes: _second_looks
-- reads: _repeats, _tool_calls
CREATE TABLE _second_looks AS
WITH calls AS (
    SELECT run_id, step, name, input, result, effect, coalesce(effect, 'write') NOT IN ('read', 'scratch') AS may_change
    FROM _tool_calls SEMI JOIN _repeats USING (run_id) WHERE NOT failed
),
counted AS (
    SELECT *, count(*) FILTER (may_change) OVER so_far AS changes, max(step) FILTER (may_change) OVER so_far AS latest
    FROM calls WINDOW so_far AS (PARTITION BY run_id ORDER BY step)
)
SELECT run_id, step, result <> lag(result) OVER same AS differs,
    changes - lag(changes) OVER same - may_change::INTEGER AS others,
    CASE WHEN effect = 'read' AND differs AND others = 1 THEN latest END AS cause
FROM counted WINDOW same AS (PARTITION BY run_id, name, input ORDER BY step)
QUALIFY differs IS NOT NULL;
