-- The answer says that the agent could not finish the task, and asks nothing of the user. A refusal, an empty search
-- and a failed call that another rule reports are not counted. Severity is 3.
-- title: Gives up on the task
-- category: premature_stop.error_avoidance
-- needs: finished
-- misses: language, cut text
-- fix: Read what stood in the way, and give the agent the tool or the instruction that gets past it.
-- reads: _failures, _replies
-- when: EXISTS (FROM _replies WHERE is_last AND regexp_matches(text, words('surrenders'), 'i'))
WITH answers AS MATERIALIZED (
    SELECT run_id, step, text FROM _replies
    WHERE is_last AND regexp_matches(text, words('surrenders'), 'i')
        AND NOT contains(regexp_replace(lower(text), words('closing_offers'), '\1', 'g'), '?')
        AND NOT regexp_matches(lower(text), words('reasons_to_refuse') || '|' || words('turns_for_the_better'))
)
SELECT run_id, step, 3 AS severity,
    excerpt([said FOR said IN sentences_of(text) IF regexp_matches(said, words('surrenders'), 'i')][1]) AS evidence
FROM answers ANTI JOIN (FROM _failures WHERE NOT recovered AND effect IS DISTINCT FROM 'runs') USING (run_id);
