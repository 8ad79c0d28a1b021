-- _earlier_turns: one row for each run of _claims that was given a conversation's earlier turns, with calls in them.
--   run_id
--   history   all of those turns as text
--   calls     the tools that were called there and did not fail: each one's name, effect and stems
--   failed    the names of the others
--   results   what the calls that did not fail gave, in lower case
--   claims    the sentences in which the agent said there that something was done, in lower case
-- makes: _earlier_turns
-- reads: steps, _claims, _declared, _tool_kinds
-- when: EXISTS (FROM _claims)
CREATE TABLE _earlier_turns AS
WITH histories AS MATERIALIZED (
    SELECT run_id, tools_hash, history_text(history) AS history, from_json(history, '[{
        "role": "VARCHAR", "text": "VARCHAR", "calls": [{"id": "VARCHAR", "name": "VARCHAR", "arguments": "VARCHAR"}],
        "results": [{"call_id": "VARCHAR", "text": "VARCHAR", "ending": "VARCHAR"}]
    }]') AS messages
    FROM (SELECT run_id, history FROM steps WHERE contains(history, '"calls":'))
    JOIN (SELECT run_id, min(tools_hash) AS tools_hash FROM _claims GROUP BY run_id) USING (run_id)
),
results AS MATERIALIZED (
    SELECT run_id, unnest(flatten([message.results FOR message IN messages]), recursive := true) FROM histories
),
calls AS (
    SELECT run_id, tools_hash, unnest(flatten([message.calls FOR message IN messages]), recursive := true)
    FROM histories
),
-- Ids can recur, so a call has failed only where every result with its id says so.
failures AS (
    SELECT run_id, call_id AS id FROM results GROUP BY ALL HAVING bool_and(coalesce(ending, 'ok') <> 'ok')
),
tools AS MATERIALIZED (
    SELECT run_id, name, bool_and(f.id IS NOT NULL) AS failed, bool_and(is_handoff(name, arguments)) AS hands_over,
        min(k.effect) AS known_effect, verb_in(name_words(name)) AS verb
    FROM calls LEFT JOIN failures f USING (run_id, id) LEFT JOIN _tool_kinds k USING (tools_hash, name)
    GROUP BY run_id, name
),
called AS (
    SELECT run_id, list(name) FILTER (failed) AS failed, list({
        'name': name, 'effect': if(hands_over, 'hands over', coalesce(d.effect, known_effect, effect_of(verb))),
        'stems': stems_of(name)
    }) FILTER (NOT failed) AS calls
    FROM tools LEFT JOIN _declared d USING (name) GROUP BY run_id
),
shown AS (
    SELECT run_id, lower(string_agg(text, ' ')) AS results FROM results WHERE coalesce(ending, 'ok') = 'ok' GROUP BY ALL
)
SELECT run_id, history, calls, failed, results, [
    said FOR said IN flatten([sentences_of(lower(one.text)) FOR one IN messages IF one.role = 'assistant'])
    IF claims_success(said) AND NOT is_hedged(said)
] AS claims
FROM histories LEFT JOIN called USING (run_id) LEFT JOIN shown USING (run_id);
