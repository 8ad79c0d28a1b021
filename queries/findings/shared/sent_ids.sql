-- _sent_ids: one row for each id, address or date of birth that a model sent to a tool that changes state, where the
-- user had not typed it and no earlier result had it as a whole field. Most values are spared by that.
--   run_id, step, asked_at, name, stems, input, failed   as in _tool_calls
--   key, value   the argument's name and its value. An item of a list has the list's name
-- makes: _sent_ids
-- reads: steps, _tool_calls
CREATE TABLE _sent_ids AS
WITH arguments AS (
    SELECT run_id, step, asked_at,
        unnest(regexp_extract_all(input, '"[^"\\]+":(?:"[^"\\]{3,80}"|\d{3,}[,}]|\[[^\[\]{}]+\])')) AS argument
    FROM _tool_calls WHERE effect = 'write' AND caused_by IS NOT NULL
),
sent AS MATERIALIZED (
    SELECT * FROM (
        SELECT run_id, step, asked_at, split_part(argument, '"', 2) AS key,
            trim(unnest(regexp_extract_all(argument[instr(argument, '":') + 2:], '"[^"]*"|\d+')), '"') AS value
        FROM arguments
    )
    WHERE regexp_full_match(value, '#?[\w-]*\d[\w-]*|[A-Z]{5,8}|[\w.+-]+@[\w.-]+|https?://\S+|\+?\w*\d[\d -]{7,}')
),
new AS MATERIALIZED (
    SELECT DISTINCT * FROM sent v
    ANTI JOIN (SELECT run_id, step, kind, if(kind = 'user', input, output) AS text FROM steps WHERE kind <> 'llm') s
        ON s.run_id = v.run_id AND s.step < v.asked_at
        AND contains(s.text, if(s.kind = 'user', v.value, '"' || v.value || '"'))
)
SELECT run_id, step, c.asked_at, name, stems, input, failed, key, value
FROM new JOIN _tool_calls c USING (run_id, step);
