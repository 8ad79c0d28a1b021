-- The records that reviews have left since $since_s, each with its problems. An issue that is not grouped yet has only
-- a passing id, so it is no new problem.
-- reads: _score_rows
SELECT DISTINCT target AS run_id, name, time_ns, coalesce([
    issue.problem_id
    FOR issue IN from_json(
        try(details::JSON) -> 'issues', '[{"problem_id": "VARCHAR", "severity": "INTEGER", "grouped_by": "VARCHAR"}]'
    )
    IF issue.severity >= $severity AND issue.grouped_by IS NOT NULL AND issue.problem_id IS NOT NULL
], []) AS problem_ids
FROM _score_rows WHERE source = 'review' AND time_ns / 1e9 > $since_s
ORDER BY time_ns;
