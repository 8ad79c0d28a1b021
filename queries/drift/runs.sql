-- One row for each run, with what drift compares. The columns are those of gate/baseline/snapshot.py.
-- reads: _drift_runs, _rule_findings, scores, steps, unread
WITH marked AS (
    SELECT run_id, step, name, input,
        CASE WHEN input IS NULL THEN ''
            ELSE left(md5(if(starts_with(input, '{') AND json_valid(input), json_keys(input)::VARCHAR, '')), 4)
        END AS shape
    FROM steps WHERE kind IN ('tool', 'handoff')
),
calls AS (
    SELECT run_id,
        '[' || string_agg('[' || to_json(name) || ',"' || shape || '"]', ',' ORDER BY step) || ']' AS calls,
        string_agg(coalesce(left(md5(without_tags(input)), 8), '?'), ' ' ORDER BY step) AS arguments
    FROM marked GROUP BY run_id
),
problems AS (
    SELECT run_id, json_group_object(problem_id, severity) AS problems
    FROM (
        SELECT run_id, problem_id, max(severity) AS severity FROM _rule_findings
        WHERE list_contains(getvariable('drift_rules'), rule) GROUP BY ALL
    )
    GROUP BY run_id
),
latest_scores AS (
    SELECT run_id, json_group_object(name, value) AS scores
    FROM (
        SELECT run_id, name,
            first(coalesce(to_json(passed), to_json(value)) ORDER BY scored_at DESC NULLS LAST, passed, value) AS value
        FROM scores WHERE source = 'user' AND (passed IS NOT NULL OR isfinite(value)) GROUP BY run_id, name
    )
    GROUP BY run_id
),
-- `has_content` has a column of its own.
reasons AS (
    SELECT run_id, to_json(list_sort(list(reason))) AS unread FROM unread WHERE reason <> 'no content' GROUP BY run_id
)
SELECT
    run_id,
    agent,
    coalesce(left(md5(task), 12), '') AS task,
    CASE WHEN session_id IN (SELECT session_id FROM _drift_runs GROUP BY ALL HAVING count(*) > 1)
        THEN left(md5(session_id), 8) ELSE '' END AS session,
    weight::DOUBLE AS weight,
    coalesce(epoch(started_at), 'nan') AS started,
    coalesce((outcome = 'failed')::DOUBLE, 'nan') AS failed,
    coalesce(cost_usd, 'nan') AS cost_usd,
    coalesce((input_tokens + output_tokens)::DOUBLE, 'nan') AS tokens,
    coalesce(duration_s, 'nan') AS latency_s,
    coalesce(nullif(steps - turns, 0)::DOUBLE, 'nan') AS steps,
    crashed,
    has_content,
    complete AND finished AS whole,
    coalesce(calls, CASE WHEN tool_calls = 0 THEN '[]' END, 'null') AS calls,
    coalesce(arguments, '') AS arguments,
    coalesce(problems::VARCHAR, '{}') AS problems,
    coalesce(scores::VARCHAR, '{}') AS scores,
    coalesce(unread::VARCHAR, '[]') AS unread,
    coalesce(without_tags(output), '') AS answer
FROM _drift_runs
LEFT JOIN calls USING (run_id) LEFT JOIN problems USING (run_id) LEFT JOIN latest_scores USING (run_id)
LEFT JOIN reasons USING (run_id)
ORDER BY run_id;
