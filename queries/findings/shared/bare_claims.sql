-- _bare_claims: one row for each reply that reports work done, where no call of its run has changed a record before it;
-- or where one has, and another tool that the reply names was offered and not called. Once the user names a new record
-- and the reply speaks of it, the calls of earlier turns no longer count.
--   run_id, step, text   as in _replies
--   tools_hash   the definitions that its model call was given
--   calls        the run's calls before it: each tool's name, possible effect and stems
--   skipped      the name and stems of each tool that changes state, that the reply names and that is not among those
-- makes: _bare_claims
-- reads: runs, steps, _outlines, _replies, _tool_calls, _tool_kinds
-- when: EXISTS (FROM _replies WHERE has_claim)

-- Whether a tool only passes words on, so that it cannot have refunded or booked anything.
CREATE MACRO only_tells(name, effect) AS
effect IS NOT DISTINCT FROM 'ends' OR regexp_matches(name_words(name), '^' || words('messaging_names') || '$');

CREATE TABLE _bare_claims AS
-- Most runs have one set of definitions, and need no join for it.
WITH authors AS (
    SELECT run_id, step, tools_hash FROM steps SEMI JOIN (FROM _outlines WHERE mixed_tools) USING (run_id)
),
replies AS MATERIALIZED (
    SELECT run_id, step, p.text, coalesce(s.tools_hash, r.tools_hash) AS tools_hash
    FROM _replies p JOIN runs r USING (run_id) LEFT JOIN authors s USING (run_id, step)
    WHERE has_claim AND r.has_content AND r.complete AND r.llm_calls > 0
),
tellers AS (SELECT name FROM _tool_kinds WHERE only_tells(name, effect)),
later_turns AS MATERIALIZED (
    SELECT run_id, p.step, u.step AS since,
        unnest(regexp_extract_all(u.input, '[\w-]*\d{3}[\w-]*')) AS record, p.text
    FROM (FROM replies SEMI JOIN (FROM _outlines WHERE len(user_steps) > 1) USING (run_id)) p
    JOIN steps u USING (run_id) WHERE u.kind = 'user' AND u.step BETWEEN 1 AND p.step
    QUALIFY u.step = max(u.step) OVER (PARTITION BY run_id, p.step)
),
fresh_starts AS (
    SELECT DISTINCT run_id, step, since FROM (FROM later_turns WHERE contains(text, record)) t
    WHERE NOT EXISTS (
        FROM steps s WHERE s.run_id = t.run_id AND s.step < t.since AND contains(concat(s.input, s.output), record)
    )
),
tools_called AS (
    SELECT run_id, name, stems, list(step) AS made_at, possible_effect(name, effect, declared, input) AS effect
    FROM _tool_calls SEMI JOIN replies USING (run_id) GROUP BY ALL
),
before AS (
    SELECT p.run_id, p.step, list({'name': name, 'effect': effect, 'stems': stems}) AS calls, list(name) AS called,
        bool_or(effect = 'write' AND name NOT IN (FROM tellers)) AS has_changed
    FROM replies p LEFT JOIN fresh_starts USING (run_id, step) JOIN tools_called USING (run_id)
    WHERE len([1 FOR made IN made_at IF made BETWEEN coalesce(since, 0) AND p.step]) > 0 GROUP BY ALL
),
writers AS (
    SELECT tools_hash, list_sort(list({'name': name, 'stems': stems})) AS writers
    FROM _tool_kinds WHERE offered AND effect = 'write' GROUP BY ALL
),
claims AS MATERIALIZED (
    SELECT run_id, step, text, tools_hash, calls, has_changed,
        [tool FOR tool IN writers IF list_contains(called, tool.name) IS NOT TRUE AND stems_used(tool.stems, said) > 0]
            AS skipped
    FROM (SELECT *, lower(text) AS said FROM replies)
    LEFT JOIN before USING (run_id, step) LEFT JOIN writers USING (tools_hash)
)
SELECT * EXCLUDE (has_changed) FROM claims WHERE has_changed IS NOT TRUE OR len(skipped) > 0;
