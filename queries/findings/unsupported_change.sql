-- A tool that changes state was sent an amount that nothing before it supports, such as 4999 where the order says
-- 49.99. A tool whose definition speaks of cents is left alone. Severity is 3, or 2 where the user spelt a number in
-- words, where the prompt speaks of cents, or where a longer calculation may give the amount.
-- title: Sends {subject} an amount that nothing supports
-- category: side_effect.wrong_change
-- misses: cut text
-- fix: Check the amount against the record inside {subject}, and state its unit in the tool's definition.
-- reads: runs, _offered, _unsupported
-- when: EXISTS (FROM _unsupported WHERE tool IS NOT NULL)
SELECT run_id, said_at AS step, if(bool_and(may_follow), 2, 3) AS severity, tool AS subject, min(argument) AS evidence,
    arg_min(token, argument) || ' is in no earlier input or tool result' AS detail
FROM _unsupported JOIN runs USING (run_id)
WHERE tool IS NOT NULL AND NOT EXISTS (
    FROM _offered WHERE name = tool AND _offered.tools_hash = runs.tools_hash
        AND regexp_matches(concat(description, parameters), words('minor_units'))
)
GROUP BY run_id, said_at, tool;
