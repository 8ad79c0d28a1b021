-- The scores of the exported runs. Those that a transcript holds are events of its spans, and go with them.
-- reads: runs, traces, _score_rows
SELECT DISTINCT target, name, value, label, passed, comment, time_ns, source, details, transcript
FROM _score_rows
WHERE (transcript IS NULL OR source <> 'user')
    AND target IN (SELECT run_id FROM runs UNION SELECT trace_id FROM traces)
ORDER BY ALL;
