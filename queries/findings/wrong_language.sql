-- A reply is in a language in which the user has not written. It is not counted where the user speaks of a language or
-- a translation, or where the system prompt names the reply's language or its locale and not the user's. Severity is 3;
-- 2 where the user asks for a text to be written or quotes that language, or where the system prompt is in it and it is
-- not English.
-- title: Answers in another language than the user's
-- category: instruction_violation.ignored_instruction
-- fix: Add to the system prompt: "Always answer in the language of the user's last message."
-- reads: steps, texts, _foreign, _replies
WITH questions AS MATERIALIZED (SELECT run_id, step, input, history FROM steps WHERE kind = 'user'),
-- Where both sides write plain English, there is nothing to compare.
doubtful AS MATERIALIZED (
    SELECT run_id FROM _foreign
    UNION
    SELECT run_id FROM questions
    WHERE regexp_matches(input, '[¿¡À-ÖØ-öø-\x{1fff}\x{3040}-\x{d7af}]|(?i:\b' || words('foreign_words') || '\b)')
),
asked AS (
    SELECT run_id, flatten(list([_prose(text) FOR text IN list_append([
        message.text FOR message IN from_json(history, '[{"role": "VARCHAR", "text": "VARCHAR"}]')
        IF message.role = 'user'
    ], input) IF text IS NOT NULL] ORDER BY step)) AS questions
    FROM questions SEMI JOIN doubtful USING (run_id) GROUP BY run_id
),
answered AS (
    SELECT run_id, list(step ORDER BY step) AS places, list(text ORDER BY step) AS originals,
        list(_prose(text) ORDER BY step) AS replies
    FROM _replies SEMI JOIN doubtful USING (run_id) WHERE NOT regexp_matches(text, '^\s*[{\[]') GROUP BY run_id
),
strays AS MATERIALIZED (
    SELECT run_id, places, originals, from_json(
        _stray_reply(to_json([questions, replies])::VARCHAR),
        '{"place": "INTEGER", "asked_in": "VARCHAR", "answered_in": "VARCHAR"}'
    ) AS stray
    FROM asked JOIN answered USING (run_id)
),
found AS MATERIALIZED (
    SELECT run_id, places[stray.place] AS step, originals[stray.place] AS reply, stray.asked_in, stray.answered_in
    FROM strays WHERE stray.place IS NOT NULL
)
SELECT run_id, step,
    if(_may_be_wanted(coalesce(request, ''), coalesce(_prose(prompt.text), ''), answered_in), 2, 3) AS severity,
    excerpt(reply) AS evidence,
    printf('The user wrote in %s, and this is in %s', asked_in, answered_in) AS detail
FROM found JOIN steps USING (run_id, step) LEFT JOIN texts prompt ON prompt.hash = prompt_hash
ASOF LEFT JOIN (SELECT run_id, step, input AS request FROM questions) USING (run_id, step)
WHERE NOT _prompt_prefers(coalesce(prompt.text, ''), answered_in, asked_in);
