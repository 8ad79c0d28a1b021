-- How many runs had each problem in each period of $width seconds from $origin.
-- A reviewed run counts as often as it stands for others.
-- reads: findings, reviews, runs
SELECT problem_id, floor((epoch(started_at) - $origin) / $width)::INTEGER AS period,
    sum(CASE WHEN is_reviewed THEN v.weight ELSE runs.weight END) AS runs
FROM (SELECT problem_id, run_id, bool_or(source = 'llm' AND rule = 'review') AS is_reviewed FROM findings GROUP BY ALL)
JOIN runs USING (run_id) LEFT JOIN reviews v USING (run_id)
WHERE started_at IS NOT NULL
GROUP BY ALL;
