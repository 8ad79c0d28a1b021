-- The model sent a failing request three times or more without changing it. Severity is 3; 2 where the fault may have
-- been a passing one; and 1 where it got there in the end, in fewer than five tries. A command that is run
-- again after an edit is a new try.
-- title: Retries {subject} unchanged after it fails
-- category: loop.unchanged_retry
-- fix: Add to the system prompt: "If a call fails twice in the same way, change it or tell the user."
-- reads: _failures
-- when: EXISTS (FROM _failures WHERE is_blind_retry)
-- threshold: many_attempts = 5   from this many tries, getting there in the end is no excuse
SELECT run_id, asked_at AS step,
    CASE WHEN recovered AND attempts < $many_attempts THEN 1 WHEN request_at_fault AND NOT recovered THEN 3 ELSE 2 END
        AS severity,
    CASE WHEN origin = 'tool' THEN name ELSE 'a step' END AS subject,
    CASE WHEN origin = 'tool' THEN error ELSE excerpt(written) END AS evidence,
    printf('Sent %d times: %s', attempts, CASE WHEN origin = 'tool' THEN excerpt(input) ELSE error END) AS detail
FROM _failures
-- An outage is reported at each failed call already.
WHERE is_blind_retry AND (request_at_fault OR attempt = 2);
