-- Code or a command that the model wrote failed when it was run. That is usually part of the work, so severity is 3
-- only where the run ends on it; 2 where the run went on, or the command only found nothing, showed a file or ran
-- without the change; and 1 once recovered.
-- title: Writes code that fails: {cause}
-- category: invalid_call.code_error
-- fix: List in the prompt the imports, variables and functions that the code may use.
-- reads: _failures
-- when: EXISTS (FROM _failures WHERE rule = 'code_error')
SELECT run_id, step, CASE WHEN recovered THEN 1 WHEN passed_over OR found_nothing THEN 2 ELSE 3 END AS severity,
    cause, error AS detail,
    CASE WHEN origin = 'span' THEN excerpt(regexp_extract(written, '(?s)(?:```\w*|<code>)(.*?)(?:```|</code>|$)', 1))
        END AS evidence
FROM _failures WHERE rule = 'code_error' AND NOT is_blind_retry;
