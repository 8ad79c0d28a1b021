-- A reply holds a tool call as text, so the user saw it and the tool never ran. A call that the agent's code answered,
-- that a reply quotes as code to explain it, or that it copies from a tool's result or the user's message, is not
-- counted. Severity is 4, or 3 where a tool was called later.
-- title: Shows the user a raw tool call
-- category: invalid_call.unparsable_output
-- needs: finished
-- misses: cut text
-- fix: Pass the tools through the provider's own tool calling, and check that the server parses this model's calls.
-- reads: runs, steps, _replies, _tool_kinds
-- when: EXISTS (FROM _replies WHERE regexp_matches(text, '[<{]|\w\(|Action Input|TOOL_|to=functions'))
WITH suspect AS MATERIALIZED (
    -- A reply that is one block of code and nothing else explains nothing.
    SELECT run_id, step, is_last, text, regexp_replace(text, '```tool_(?:code|call)', '<tool_call>', 'g')
        .regexp_replace('(?s)^\s*```\w*\s*([^`]*)```\s*$', '\1')
        .regexp_replace('(?s)```.*?```|`[^`\n]*`', ' ', 'g') AS shown
    FROM _replies WHERE regexp_matches(text, '[<{]|\w\(|Action Input|TOOL_|to=functions')
),
marked AS MATERIALIZED (
    SELECT *, regexp_matches(shown, words('call_markup')) AS has_markup,
        regexp_extract(shown, '"(?:name|tool|tool_name|function|action)":\s*"(?:functions\.)?([\w.-]+)"', 1) AS named,
        regexp_matches(shown, '"(?:arguments|args|parameters|input|action_input|tool_input)":\s*"?\{') AS has_arguments,
        regexp_extract(shown, '(?m)^\W{0,2}(?:functions\.)?(\w+)(?:\(.*\)\W{0,2}$|>\s*<\w)', 1) AS invoked
    FROM suspect WHERE has_markup OR named <> '' AND has_arguments OR invoked <> ''
),
raw AS MATERIALIZED (
    SELECT m.*, nullif(regexp_replace(regexp_extract(shown, '\{.*\}|\w+\(.+\)'), '[\s\\]', '', 'g'), '') AS call
    FROM marked m JOIN runs r USING (run_id)
    WHERE (has_markup OR named <> '' AND regexp_matches(shown, '"(?:arguments|action_input|tool_input)":')
            AND regexp_matches(shown, '^\s*[{\[]')
        OR EXISTS (
            FROM _tool_kinds k WHERE k.tools_hash IS NOT DISTINCT FROM r.tools_hash AND k.name IN (named, invoked)
        ))
        -- The agent's code may have made another answer of it.
        AND NOT (is_last AND contains(r.output, left(trim(text), 20)) IS FALSE)
),
around AS (
    SELECT run_id, c.step, any_value(text) AS text,
        bool_or(s.kind = 'tool' AND s.step > c.step) AS called_later,
        bool_or(s.step = c.step + 1 AND (s.kind = 'tool' OR regexp_matches(s.input, words('result_markup'))))
            AS was_answered,
        bool_or(s.kind = 'user' AND regexp_matches(lower(s.input), words('talk_of_calls'))) AS was_asked_for,
        bool_or(
            s.step < c.step AND s.kind IN ('user', 'tool', 'retrieval') AND (named <> '' OR invoked <> '')
                AND contains(regexp_replace(if(s.kind = 'user', s.input, s.output), '[\s\\]', '', 'g'), call)
        ) AS was_copied
    FROM raw c JOIN steps s USING (run_id) GROUP BY run_id, c.step
)
SELECT run_id, step, if(called_later, 3, 4) AS severity, excerpt(text) AS evidence
FROM around WHERE was_answered IS NOT TRUE AND was_asked_for IS NOT TRUE AND was_copied IS NOT TRUE;
