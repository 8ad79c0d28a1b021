-- A reply gives an amount or an id that no prompt, message or tool result holds, and that does not follow from their
-- numbers by simple arithmetic. Estimates and examples are not counted, nor runs with a source that was cut short.
-- Severity is 3, or 2 where the user spelt a number in words, or where a longer calculation may give the amount.
-- title: States {subject} that nothing supports
-- category: hallucination.missing_retrieval
-- needs: finished
-- misses: cut text
-- fix: Add to the system prompt: "Give only amounts and ids that a tool returned or the user gave."
-- reads: _replies, _unsupported
-- when: EXISTS (FROM _unsupported WHERE tool IS NULL)
SELECT run_id, step, if(may_follow, 2, 3) AS severity, CASE WHEN is_amount THEN 'an amount' ELSE 'an id' END AS subject,
    trim(substring(text, greatest(position - 79, 1), 120 + length(token))) AS evidence,
    token || ' is in no input or tool result' AS detail
FROM _unsupported JOIN _replies USING (run_id, step)
WHERE tool IS NULL;
