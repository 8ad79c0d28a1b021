-- A tool that changes state worked twice with the same arguments, and nothing undid it in between. Severity is 5; 3
-- where the user spoke in between, or where only its behaviour says that the tool changes state; and 2 where doing it
-- again changes nothing, as with an update, or where the user's message names such a count or asks for a repeat. A
-- toggle does not count, nor a restart after another change.
-- title: Makes the same change twice with {subject}
-- category: side_effect.duplicate
-- scope: population
-- fix: Give {subject} an idempotency key, and have it answer a repeat with the first result.
-- reads: _changes
-- when: (SELECT count(*) > count(DISTINCT hash(run_id, request)) FROM _changes)
WITH repeating AS (SELECT run_id FROM _changes GROUP BY run_id, request HAVING count(*) > 1),
ordered AS (
    SELECT *, max(step) FILTER (idempotent) OVER before AS last_overwrite, max(step) OVER before AS last_change,
        lag(step) OVER same AS earlier, lag(turn) OVER same AS earlier_turn,
        row_number() OVER (PARTITION BY run_id, request, turn ORDER BY step) <= times_asked AS was_asked_for
    FROM _changes SEMI JOIN repeating USING (run_id)
    WINDOW same AS (PARTITION BY run_id, request ORDER BY step),
        before AS (PARTITION BY run_id ORDER BY step ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT run_id, asked_at AS step,
    CASE WHEN idempotent OR was_asked_for THEN 2 WHEN turn > earlier_turn OR basis IS NULL THEN 3 ELSE 5 END
        AS severity,
    name AS subject, arguments AS evidence, printf('%s had done this at step %d', name, earlier) AS detail
FROM ordered
WHERE earlier >= coalesce(last_overwrite, 0)
    AND NOT regexp_matches(name_words(name), '\b' || words('stepping_verbs') || '\b')
    -- After anything else that may have changed, it can be right to do these again.
    AND NOT (
        (basis IS NULL OR regexp_matches(name_words(name), '\b' || words('restarting_verbs') || '\b'))
        AND (last_change > earlier OR coalesce(others, 0) > 0)
    )
QUALIFY row_number() OVER (PARTITION BY run_id, request ORDER BY was_asked_for, ordered.step) = 1;
