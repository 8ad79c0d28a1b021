-- A working tool turned a request down: no such record, not allowed, not enough. Severity is 3; 2 for a look-up, for
-- what was there already, where the conversation went on, or where the answer asks the user about their own values; and
-- 1 once recovered.
-- title: {subject} refuses the call: {cause}
-- category: invalid_call.bad_arguments
-- fix: State this condition in the description of {subject}, and have the agent check it before the call.
-- reads: _failures, _outlines
-- when: EXISTS (FROM _failures WHERE rule = 'refused_call')
SELECT run_id, step,
    CASE WHEN recovered THEN 1
        WHEN effect IN ('read', 'scratch') OR found_nothing OR list_max(user_steps) > step THEN 2
        WHEN may_stand OR awaits_user THEN 2 ELSE 3
    END AS severity,
    name AS subject, cause, error AS evidence, 'Sent ' || excerpt(input) AS detail
FROM _failures JOIN _outlines USING (run_id) WHERE rule = 'refused_call' AND NOT is_blind_retry;
