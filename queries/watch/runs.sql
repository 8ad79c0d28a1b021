-- The runs that have one of the traces in $traces, with their problems. Rules that judge a run by its peers find
-- something in any large enough set, so $rules leaves them out.
-- reads: _rule_findings, runs, traces
WITH members AS (
    SELECT run_id, list(trace_id) AS trace_ids FROM traces
    WHERE run_id IN (SELECT run_id FROM traces WHERE trace_id IN (SELECT unnest(from_json($traces, '["VARCHAR"]'))))
    GROUP BY run_id
),
hits AS (
    SELECT run_id, list((problem_id, title, severity) ORDER BY problem_id) AS hits
    FROM (
        SELECT run_id, problem_id, min(title) AS title, max(severity) AS severity
        FROM _rule_findings SEMI JOIN members USING (run_id)
        WHERE severity >= $severity AND list_contains(from_json($rules, '["VARCHAR"]'), rule)
        GROUP BY run_id, problem_id
    )
    GROUP BY run_id
)
SELECT run_id, coalesce(service, agent) AS service, agent, session_id, epoch(started_at) AS started_s, weight, ended,
    trace_ids, coalesce(hits, []) AS hits
FROM runs JOIN members USING (run_id) LEFT JOIN hits USING (run_id)
ORDER BY started_at, run_id;
