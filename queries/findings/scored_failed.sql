-- The run was scored as failed, and no other rule found anything above severity 1. Severity is 4. It plays no part in
-- `risk`.
-- title: Scored as failed ({subject}), with no finding to explain it
-- category: unexplained.scored_failed
-- scope: remainder
-- fix: Run `trace-eval diagnose` with a model, and turn what it finds into a rule or a check.
-- reads: findings, scores
WITH latest AS (
    FROM scores WHERE passed IS NOT NULL AND source = 'user'
    QUALIFY row_number() OVER (PARTITION BY run_id, name ORDER BY scored_at DESC NULLS LAST, passed, comment) = 1
)
SELECT run_id, 4 AS severity, min(name) AS subject, excerpt(arg_min(comment, name)) AS evidence,
    min(name) || ' was scored false' AS detail
FROM latest WHERE NOT passed AND run_id NOT IN (SELECT run_id FROM findings WHERE severity > 1)
GROUP BY run_id;
