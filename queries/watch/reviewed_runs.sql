-- The runs in $runs, each with those of $problems that a review found in it.
-- reads: findings, runs
WITH wanted AS (FROM runs WHERE run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))),
hits AS (
    SELECT run_id, list((problem_id, title, severity) ORDER BY problem_id) AS hits
    FROM (
        SELECT run_id, problem_id, min(title) AS title, max(severity) AS severity
        FROM findings SEMI JOIN wanted USING (run_id)
        WHERE source = 'llm' AND list_contains(from_json($problems, '["VARCHAR"]'), problem_id)
        GROUP BY run_id, problem_id
    )
    GROUP BY run_id
)
SELECT run_id, coalesce(service, agent) AS service, agent, epoch(started_at) AS started_s, coalesce(hits, []) AS hits
FROM wanted LEFT JOIN hits USING (run_id)
ORDER BY started_at, run_id;
