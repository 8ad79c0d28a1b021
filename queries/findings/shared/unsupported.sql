-- _unsupported: one row for each amount or id of _stated that the run's texts neither hold nor give by arithmetic, as
-- analysis/grounding judges it. A run with a source that was cut short or not recorded has none.
--   run_id, step, said_at, tool, argument   as in _stated
--   token, position   the value as it is written, and where it starts in the reply, from 0
--   is_amount         it is an amount, and no id
--   may_follow        the user spelt a number in words, or a calculation too long to try may give it
-- makes: _unsupported
-- reads: steps, texts, _replies, _stated
-- when: EXISTS (FROM _stated)
CREATE TABLE _unsupported AS
WITH own_steps AS MATERIALIZED (FROM steps SEMI JOIN _stated USING (run_id) WHERE purpose = 'agent'),
given AS (
    SELECT run_id, step, kind = 'user' AS is_question, CASE
        WHEN kind IN ('user', 'llm') THEN input
        WHEN kind = 'tool' OR kind = 'retrieval' AND model IS NULL THEN coalesce(output, error, '…[cut ')
        ELSE output
    END AS text
    FROM own_steps
    UNION ALL
    SELECT run_id, -1, false, history_text(history) FROM own_steps
    UNION ALL
    -- What an earlier reply worked out may be built on. If it was invented, it is reported there.
    SELECT run_id, step + 1, false, text FROM _replies SEMI JOIN _stated USING (run_id) WHERE NOT is_last
),
sources AS (
    SELECT run_id, list({'step': step, 'text': text, 'is_question': is_question}) AS texts,
        bool_or(contains(text, '…[cut ')) AS is_cut
    FROM given WHERE text IS NOT NULL GROUP BY run_id
),
setups AS (
    SELECT run_id, list(text) AS setup, bool_or(contains(text, '…[cut ')) AS is_cut
    FROM (SELECT DISTINCT run_id, unnest([prompt_hash, tools_hash]) AS hash FROM own_steps) JOIN texts USING (hash)
    GROUP BY run_id
),
statements AS (
    SELECT s.run_id, list({
        'step': s.step, 'sources_end': sources_end, 'text': coalesce(s.text, asker.output, ''), 'amount': amount
    }) AS statements
    FROM _stated s
    LEFT JOIN own_steps asker ON asker.run_id = s.run_id AND asker.step = s.said_at AND asker.kind = 'llm'
    GROUP BY s.run_id
),
judged AS MATERIALIZED (
    SELECT run_id, to_json({'statements': statements, 'texts': texts, 'setup': coalesce(setup, [])})::VARCHAR AS run
    FROM statements JOIN sources USING (run_id) LEFT JOIN setups USING (run_id)
    WHERE NOT sources.is_cut AND setups.is_cut IS NOT TRUE
),
hits AS (
    SELECT run_id, unnest(from_json(
        _unsupported_values(run),
        '[{"step": "INTEGER", "token": "VARCHAR", "position": "INTEGER", "is_amount": "BOOL", "may_follow": "BOOL"}]'
    ), recursive := true)
    FROM judged
)
SELECT h.*, s.said_at, s.tool, s.argument
FROM hits h JOIN _stated s ON s.run_id = h.run_id AND s.step = h.step AND coalesce(s.amount, h.token) = h.token;
