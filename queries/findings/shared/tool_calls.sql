-- _tool_calls: one row for each tool or retrieval step that was run.
--   run_id, step, name, parent_step, caused_by, started_at, input, failed, error, call_type   as in `steps`
--   asked_at          the model call behind it, or else the step itself
--   tools_hash        the definitions which that model call was given
--   result            a hash of its output
--   notice            its output, where that is short and speaks of a tool
--   effect            as in _tool_kinds, or 'hands over' for a handoff
--   declared, basis, idempotent, stems   as in _tool_kinds
--   acknowledged      its effect is not known, and it answered its arguments with no more than that it worked
-- makes: _tool_calls
-- reads: runs, steps, _outlines, _tool_kinds
-- threshold: notice_bytes = 400   a framework's notice is shorter than this

-- The ids and addresses among a call's arguments, which say what it acts on.
CREATE MACRO records_in(input) AS regexp_extract_all(
    regexp_replace(input, '"\w*' || words('one_time_keys') || '\w*":"[^"]*"', '', 'g')
        .regexp_replace('id":(\d+)', '":"\1"', 'g'),
    '":"([^" ]*[\d@][^" ]*)"', 1
);

-- A look-up whose arguments ask for a change may have done anything, and so may a request to another agent.
CREATE MACRO possible_effect(name, effect, declared, input) AS CASE
    WHEN effect = 'read' AND NOT declared AND regexp_matches(lower(input), words('changing_arguments')) THEN NULL
    WHEN effect = 'ends' AND regexp_matches(name_words(name), words('delegating_names')) THEN NULL
    ELSE effect
END;

CREATE TABLE _tool_calls AS
-- Most runs have one set of definitions, and need no join for it.
WITH askers AS (
    SELECT run_id, step, tools_hash FROM steps SEMI JOIN (FROM _outlines WHERE mixed_tools) USING (run_id)
)
SELECT s.run_id, s.step, s.name, s.parent_step, s.caused_by, coalesce(s.caused_by, s.step) AS asked_at, s.started_at,
    s.input, hash(s.output) AS result,
    CASE WHEN strlen(s.output) < $notice_bytes AND contains(s.output, 'ool') THEN s.output END AS notice,
    s.failed, s.error, s.call_type,
    CASE WHEN s.kind = 'retrieval' THEN 'read' WHEN is_handoff(s.name, s.input) THEN 'hands over' ELSE k.effect END
        AS effect,
    k.declared, k.basis, k.idempotent, k.stems,
    CASE WHEN k.effect IS NULL AND strlen(s.output) < $notice_bytes AND s.input <> '{}'
        THEN regexp_matches(lower(s.output), words('acknowledgements'))
            AND NOT regexp_matches(lower(s.output), '\b' || words('looking_verbs'))
        ELSE false END AS acknowledged,
    CASE WHEN asker.step IS NULL THEN r.tools_hash ELSE asker.tools_hash END AS tools_hash
FROM steps s JOIN runs r USING (run_id)
JOIN _tool_kinds k ON k.name = s.name AND k.tools_hash IS NOT DISTINCT FROM r.tools_hash
LEFT JOIN askers asker ON asker.run_id = s.run_id AND asker.step = s.caused_by
WHERE s.kind IN ('tool', 'retrieval') AND coalesce(s.ending, 'ok') IN ('ok', 'failed');
