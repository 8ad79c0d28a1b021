-- Adds the rules' hits to `findings`, with one row for each problem of each step: the worst hit.
-- reads: findings, runs, steps, _hits
INSERT INTO findings
WITH worst AS (
    SELECT arg_min(rowid, (-severity, evidence, detail)) FROM _hits GROUP BY run_id, step, rule, subject, cause
)
SELECT
    h.run_id, h.step, s.span_id, h.rule, h.category, h.severity, coalesce(nullif(h.evidence, ''), h.detail) AS quoted,
    -- A problem's id follows from its cause alone, so it is the same from day to day.
    problem_id_of(concat_ws(
        chr(31), h.rule, CASE WHEN NOT h.across_agents THEN concat(r.service, '/', agent_family(r.agent)) END,
        h.subject, h.cause
    )),
    replace(replace(h.title, '{subject}', coalesce(h.subject, '')), '{cause}', coalesce(h.cause, '')),
    replace(h.fix, '{subject}', coalesce(h.subject, '')),
    nullif(h.detail, quoted),
    'rules', h.needs_finished
FROM _hits h JOIN runs r USING (run_id) LEFT JOIN steps s USING (run_id, step)
WHERE h.rowid IN (FROM worst)
ORDER BY ALL;
