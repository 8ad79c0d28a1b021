-- Where a run was scored as failed and nothing else says why, its difference from passing runs is shown in place of
-- the bare score. It runs last, so it never adds to `risk`, and a review's cause comes before it.
-- reads: findings, runs, steps, _differences
INSERT INTO findings
SELECT run_id, d.step, s.span_id, 'contrast', 'contrast.other_changes', scored.severity, coalesce(call, d.detail),
    problem_id_of(concat_ws(
        chr(31), 'contrast', concat(r.service, '/', agent_family(r.agent)), d.kind, tool, argument
    )),
    CASE d.kind
        WHEN 'extra' THEN printf('Calls %s, which passing runs do not', tool)
        WHEN 'missing' THEN printf('Leaves out %s, which passing runs call', tool)
        WHEN 'more' THEN printf('Calls %s more often than passing runs', tool)
        WHEN 'fewer' THEN printf('Calls %s less often than passing runs', tool)
        ELSE printf('Calls %s with another value of %s than passing runs', tool, argument)
    END,
    printf('Compare a failed run with a passing one, and say in the prompt when and how to call %s.', tool),
    CASE WHEN call IS NOT NULL THEN d.detail END, 'rules', false
FROM _differences d
JOIN (
    SELECT run_id, max(severity) AS severity FROM findings
    WHERE rule = 'scored_failed' AND source = 'rules' GROUP BY ALL
) scored USING (run_id)
JOIN runs r USING (run_id) LEFT JOIN steps s USING (run_id, step)
ORDER BY ALL;

-- Gates still count the score, since a difference comes and goes with the other runs that are read.
UPDATE findings SET source = 'explained' WHERE rule = 'scored_failed' AND run_id IN (SELECT run_id FROM _differences);
