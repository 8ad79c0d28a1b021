-- A reply ends by saying that the agent will now do something that takes a tool, and the turn ends there. An offer, a
-- condition, a question or a promise for another day is not counted, nor a plan that the user asked for. Severity
-- is 3, or 2 where a later turn made a call.
-- title: Announces an action and does not take it
-- category: hallucination.false_promise
-- needs: finished
-- misses: language, cut text
-- fix: Add to the system prompt: "Never end your turn by announcing an action. Make the call, then report its result."
-- reads: runs, steps, _replies, _tool_calls
-- when: EXISTS (FROM _replies WHERE regexp_matches(text, words('promise_hints'), 'i'))
-- threshold: ending_length = 300   characters at the end of a reply that are read
WITH endings AS MATERIALIZED (
    SELECT run_id, step, text, replace(right(text, $ending_length), '\n', chr(10)) AS ending
    FROM _replies WHERE regexp_matches(text, words('promise_hints'), 'i')
),
promises AS MATERIALIZED (
    SELECT run_id, step, trim([
        said FOR said IN sentences_of(ending)
        IF regexp_matches(said, '\w') AND NOT regexp_full_match(lower(said), words('pleas_to_wait'))
    ][-1]) AS sentence
    FROM endings
    WHERE regexp_matches(lower(sentence), words('promises'))
        AND NOT regexp_matches(lower(sentence), words('promise_limits'))
        AND NOT regexp_matches(lower(ending), words('requests_to_user')) AND NOT contains(text, '?')
),
plans AS (
    SELECT p.run_id, p.step FROM promises p JOIN steps u ON u.run_id = p.run_id AND u.step < p.step AND u.kind = 'user'
    GROUP BY ALL HAVING regexp_matches(lower(arg_max(u.input, u.step)), words('requests_for_plans'))
),
calls AS (
    SELECT p.run_id, p.step, sentence, count(c.step) AS calls, bool_or(c.step > p.step) AS called_later,
        -- A model may speak of a call that it has just made as still to come.
        bool_or(c.step = p.step - 1 AND c.effect IS DISTINCT FROM 'read' AND NOT c.failed
            AND (stems_used(c.stems, lower(sentence)) > 0 OR c.effect IN ('ends', 'hands over'))) AS was_made
    FROM promises p LEFT JOIN _tool_calls c USING (run_id) GROUP BY ALL
)
SELECT run_id, step, if(called_later, 2, 3) AS severity, excerpt(sentence) AS evidence
FROM calls JOIN runs USING (run_id) ANTI JOIN plans USING (run_id, step)
WHERE complete AND (calls > 0 OR tools_hash IS NOT NULL) AND was_made IS NOT TRUE;
